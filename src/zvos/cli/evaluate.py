"""`zvos evaluate`."""

import tempfile
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from zvos.cli.hydra_app import Command, config_errors, key_of, plain, quoted
from zvos.data.catalog import open_data
from zvos.files import write_json
from zvos.hardware import process_rank
from zvos.jobs.config import EvaluateConfig
from zvos.jobs.processes import from_first, is_first_launcher, launch, quieten_libraries
from zvos.jobs.signals import Signals
from zvos.jobs.trainer import check_trainer, scoring_precision
from zvos.tasks.evaluation import evaluate, show


def _work(config: EvaluateConfig, folder: Path, device: str, _: Signals) -> None:
    folder, refine = from_first(folder), dict(config.refine or {})
    scores = evaluate(
        open_data(**config.data, trust_code=True),
        config.checkpoint,
        masks=folder / "masks" if config.save_masks else None,
        device=device,
        precision=scoring_precision(config.trainer),
        refine=refine.pop("name", None),
        refine_settings=refine,
        **config.model_dump(exclude={"data", "checkpoint", "save_masks", "trainer", "refine"}),
    )
    if process_rank()[0] == 0:
        write_json(folder / "scores.json", scores)
        show(scores)
        print(f"Scores: {folder / 'scores.json'}")


def _job(composed: DictConfig) -> None:
    config, signals = EvaluateConfig.read(plain(composed)), Signals()
    check_trainer(config.trainer)
    with signals.handled():
        launch(partial(_work, config, Path(HydraConfig.get().runtime.output_dir)), config.trainer, signals)


def main(arguments: list[str]) -> None:
    quieten_libraries()
    with config_errors(), tempfile.TemporaryDirectory() as unused:
        command = Command("evaluate", arguments)
        overrides = command.overrides
        if not command.only_prints:
            command.first(overrides)
        if not is_first_launcher():  # the results go to the first one's folder
            places = ("hydra.run.dir", "hydra.sweep.dir")
            overrides = [*(o for o in overrides if key_of(o) not in places), f"hydra.run.dir={quoted(unused)}"]
        command.run(_job, overrides)
