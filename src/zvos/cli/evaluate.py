"""`zvos evaluate`."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from zvos.cli.hydra_app import Command, config_errors
from zvos.data.catalog import open_data
from zvos.data.module import process_rank
from zvos.files import write_json
from zvos.tasks.evaluation import evaluate, show
from zvos.tasks.processes import Config, launch


def _work(config: Config, folder: Path) -> None:
    refine = dict(config.get("refine") or {})
    scores = evaluate(
        open_data(**config["data"]),
        config.get("flow"),
        config["trainer"],
        str(config["checkpoint"]),
        masks=folder / "masks" if config["save_masks"] else None,
        refine=refine.pop("name", None),
        refine_settings=refine,
        **{key: config[key] for key in ("split", "temporal", "flip", "runtime")},
    )
    if process_rank()[0] == 0:
        write_json(folder / "scores.json", scores)
        show(scores)
        print(f"Scores: {folder / 'scores.json'}")


def job(composed: DictConfig) -> None:
    config: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    launch(_work, config["trainer"], config, Path(HydraConfig.get().runtime.output_dir))


def main(arguments: list[str]) -> None:
    with config_errors():
        command = Command("evaluate", arguments)
        command.run(job, command.overrides)
