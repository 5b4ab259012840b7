"""A training job: its config, its stages, and the data that they read."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from zvos.checkpoint import locate, network_of_format_1, read_weights
from zvos.data.catalog import open_data
from zvos.data.fingerprints import describe_set, file_hash, folder_hash
from zvos.data.mixing import hold_out
from zvos.errors import ZvosError
from zvos.files import fingerprint
from zvos.jobs import provenance
from zvos.jobs.config import TrainConfig
from zvos.jobs.stages import Stage, check_stages, plan
from zvos.parts import Spec
from zvos.records import FORMAT, settings_of
from zvos.structures import DataSet
from zvos.tracking.loggers import check_loggers

log = logging.getLogger(__name__)


def _shapes(checkpoint: str) -> dict[str, Any]:
    return {key: value.shape for key, value in read_weights(locate(checkpoint)).items()}


class Sets:
    """Opens and fingerprints each data set once, however many of a sweep's jobs read it."""

    def __init__(self) -> None:
        self.opened: dict[str, DataSet] = {}
        self.described: dict[str, dict[str, str]] = {}

    def open(self, spec: Spec, section: str = "data") -> DataSet:
        if (key := fingerprint(spec)) not in self.opened:
            self.opened[key] = open_data(**spec, trust_code=True, section=section)
        return self.opened[key]

    def describe(self, spec: Spec) -> dict[str, str]:
        if (key := fingerprint(spec)) not in self.described:
            self.described[key] = describe_set(self.open(spec))
        return self.described[key]


@dataclass
class Job:
    plain: dict[str, Any]  # the resolved config, as it is recorded
    sets: Sets
    format: int = FORMAT  # of the folder that it began in. It goes on as it began

    @cached_property
    def config(self) -> TrainConfig:
        return TrainConfig.read(self.plain)

    @cached_property
    def stages(self) -> list[Stage]:
        return plan(self.config)

    def network_spec(self, stage: Stage) -> Spec:
        return stage.network_spec if self.format > 1 else network_of_format_1(stage.network_spec)

    @property
    def data(self) -> DataSet:
        data = self.sets.open(self.config.data)
        return hold_out(data, test=self.config.score_on == "test") if self.format > 1 else data

    def mix(self, stage: Stage) -> dict[str, DataSet]:
        return {name: self.sets.open(e.spec, f"mix.{name}") for name, e in stage.settings.mix.items() if e.is_used}

    def has_dev(self, stage: Stage) -> bool:
        return bool(self.data.dev) and not stage.settings.train.use_dev

    def check(self) -> None:
        """All that can be known to fail without training."""
        config = self.config
        check_stages(self.stages, bool(config.init))
        check_loggers(config.logger)
        for stage in self.stages:
            self.mix(stage)
            if stage.reuse and locate(stage.reuse).suffix == ".safetensors":
                raise ZvosError(f"stages.{stage.name}.reuse takes a .ckpt. To start from other weights, give init=")
            if stage.reuse and _shapes(stage.reuse) != stage.shapes():
                raise ZvosError(f"stages.{stage.name}.reuse: {stage.reuse} is not a checkpoint of that stage's network")
        last = self.stages[-1]
        if config.init and 10 * len(_shapes(config.init).items() & last.shapes().items()) < len(last.shapes()):
            raise ZvosError(f"init={config.init} has weights for less than a tenth of this job's network")
        if not any(map(self.has_dev, self.stages)) and len(last.callbacks(False)) < len(last.callbacks(True)):
            raise ZvosError("A callback monitors the development score, but this job has no development videos")

    def provenance(self, stages: list[Stage] | None = None) -> provenance.Provenance:
        """That of the whole job, or of some of its stages."""
        config, stages = self.config, stages or self.stages
        mixed = {f"mix.{name}": e.spec for stage in stages for name, e in stage.settings.mix.items() if e.is_used}
        sets = {"data": config.data} | mixed
        described = {key: self.sets.describe(spec) for key, spec in sets.items()}
        files = {f"the {part} of {key}": value for key in sets for part, value in described[key].items()}
        folders = {f"flow.{key}": config.flow.get(key) for key in ("forward", "backward")}
        folders["data.edges"] = config.data.get("edges")
        files |= {f"the files of {key}": folder_hash(folder) for key, folder in folders.items() if folder}
        starts = {"init": config.init} | {f"stages.{stage.name}.reuse": stage.reuse for stage in stages}
        files |= {f"the checkpoint of {key}": file_hash(str(locate(path))) for key, path in starts.items() if path}
        return provenance.gather([sets, *(stage.settings.model_dump() for stage in stages)], files)

    def shared_name(self, stage: Stage) -> str:
        """A name for all that a shared stage's result depends on."""
        made = self.provenance([stage])
        settings = settings_of({"config": stage.settings.model_dump() | {"data": self.config.data}, "provenance": made})
        videos = [[video.name for video in split] for split in (self.data.train, self.data.dev)]
        return f"{stage.name}-{fingerprint([settings, stage.settings.seed, videos, made['code'], made['data']])}"

    def announce(self) -> None:
        data = self.data
        counts = map(len, (data.train, data.dev, data.test))
        log.info("Data: %s; %d train, %d development and %d test videos", data.layout, *counts)
        if not data.dev and not self.config.train.use_dev:
            log.warning("There are no development sequences, so each stage keeps its last weights.")
        for name, entry in self.config.mix.items():
            if not entry.is_used and entry.weight != 0 and data.name != "generated":
                log.warning(
                    "This recipe also uses %s. Without mix.%s.root=DIR, it trains on %s alone.", name, name, data.name
                )
