"""Turns a job's config into its stages, and a stage into the objects that train it."""

import inspect
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from lightning import Trainer

from zvos.data.augment import Augmentation
from zvos.data.catalog import open_data
from zvos.data.loader import Samples
from zvos.data.module import VideoData, mix_sets
from zvos.errors import ZvosError
from zvos.files import fingerprint
from zvos.flow import open_flow
from zvos.flow.inputs import Inputs
from zvos.flow.precomputed import NO_BACKWARD
from zvos.checkpoint import Blueprint
from zvos.networks import build_network
from zvos.networks.layers import Network
from zvos.networks.rtnet.network import streams_needed
from zvos.structures import DataSet
from zvos.tasks.modules import TASKS, Task
from zvos.tasks.optimization import Optimization
from zvos.tasks.processes import Config, local_processes
from zvos.tasks.scoring import Scorer

SECTIONS = ("model", "backbone", "inputs", "augment", "train", "optimizer", "mix", "data", "flow", "seed", "trainer")


def overlay(base: Config, changes: Config) -> Config:
    merged = dict(base)
    for key, value in changes.items():
        merged[key] = (
            overlay(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        )
    return merged


def essence(config: Config) -> Config:
    """The config without the settings that cannot change a result."""
    quiet = {"train": {"workers": None}, "trainer": {"enable_progress_bar": None, "log_every_n_steps": None}}
    return {k: v for k, v in overlay(config, quiet).items() if k not in ("logger", "name", "ablation")}


@dataclass(frozen=True)
class Stage:
    """One `Trainer.fit`. `config` is the job's, with the stage's own changes laid over it."""

    name: str
    config: Config
    reuse: str | None = None  # a checkpoint that stands in for training

    @property
    def independent(self) -> bool:
        """A stream trained alone owes nothing to the job's toggles or earlier stages, so jobs can share it."""
        return bool(self.config["model"].get("stream"))

    def key(self, data: DataSet) -> str:
        """A name for all that an independent stage's result depends on."""
        videos = [(video.name, len(video.labels)) for video in data.train + data.dev]
        model = {k: v for k, v in self.config["model"].items() if k not in ("reciprocal", "head_width")}
        return f"{self.name}-{fingerprint([essence(self.config | {'model': model}), videos])}"

    @cached_property
    def arguments(self) -> Config:
        return {k: v for k, v in self.config["model"].items() if k != "mining"} | {"backbone": self.config["backbone"]}

    def check(self) -> None:
        """Build all that can be built without data or downloads, so that a bad config fails before any job trains."""
        config, train = self.config, self.config["train"]
        offline = overlay(self.arguments, {"backbone": {"pretrained": False}})
        offline.pop("patches", None)  # DINOv2 would be downloaded
        try:
            with torch.device("meta"):
                network = build_network(**offline)
            inputs = Inputs(**config["inputs"])
            Augmentation(**config["augment"]), Optimization(**config["optimizer"]), open_flow(**config["flow"])
            counts = [
                train["batch_size"],
                train["frames"],
                train["epochs"],
                train["dev_every"],
                inputs.group,
                inputs.span,
            ]
            if (
                not all(isinstance(n, int) and n > 0 for n in [*counts, train["epoch_steps"] or 1])
                or min(inputs.size) < 33
            ):
                raise ZvosError("Counts under train and inputs must be whole numbers from 1, and sizes from 33")
        except (TypeError, ValueError, AssertionError) as error:
            raise ZvosError(f"Bad settings for {config['model']['name']}: {error}") from error
        if inputs.smoothing and network.directions < 2:
            raise ZvosError("inputs.smoothing needs a network that reads flow in both directions: set it to 0")
        if config["flow"]["kind"] == "files" and network.directions == 2 and not config["flow"]["backward"]:
            raise ZvosError(NO_BACKWARD)
        if unknown := config["trainer"].keys() - inspect.signature(Trainer).parameters.keys():
            raise ZvosError(f"Lightning's Trainer has no setting {', '.join(sorted(unknown))}")
        if config["trainer"]["precision"] not in ("auto", "bf16-mixed", "32-true"):
            raise ZvosError("trainer.precision must be auto, bf16-mixed or 32-true: MAT's products underflow in fp16")
        if train["keep"] not in ("best", "last"):
            raise ZvosError(f"train.keep must be best or last, not {train['keep']!r}")

    def build(self, main: DataSet, number: int, record: Config) -> tuple[Task, VideoData, int]:
        """The task, its data and its number of steps. `number` sets the stages' samples apart."""
        config, train = self.config, self.config["train"]
        torch.manual_seed(config["seed"])
        network, flow, inputs = build_network(**self.arguments), open_flow(**config["flow"]), Inputs(**config["inputs"])
        given = {name: entry for name, entry in config["mix"].items() if entry["root"] and entry["weight"] != 0}
        extra = {name: (open_data(**entry), entry["weight"]) for name, entry in given.items()}
        seed = [config["seed"], number]
        if train["only"] in extra:
            sampler = mix_sets(extra[train["only"]][0], {}, False, seed)
        else:
            sampler = mix_sets(main, extra, train["use_dev"], seed)
        augmentation = Augmentation(**config["augment"])
        samples = Samples(
            sampler, flow, inputs, augmentation, network.directions, train["frames"], config["data"]["edges"]
        )
        trainer = config["trainer"]
        per_step = (
            train["batch_size"] * local_processes(trainer) * trainer["num_nodes"] * trainer["accumulate_grad_batches"]
        )
        epoch_steps = train["epoch_steps"] or math.ceil(train["passes"] * len(sampler) / per_step)
        steps = min(train["epochs"] * epoch_steps, trainer["max_steps"] if trainer["max_steps"] > 0 else 2**62)
        dev = () if train["use_dev"] else main.dev
        task = TASKS[config["model"]["name"]](
            network,
            Blueprint(self.arguments, inputs, flow.settings, network.directions, record),
            Optimization(**config["optimizer"]),
            epoch_steps,
            Scorer(dev, main.protocol, flow, network.directions, train["dev_every"]),
            freeze=train["freeze"] and _has_links(network),
            mining=config["model"].get("mining", False),
        )
        return task, VideoData(samples, dev, train["batch_size"], epoch_steps, train["workers"]), steps


def _has_links(network: Network) -> bool:
    """Without RTM and STAFM there is nothing else to train, so the streams get the frozen stage's steps."""
    return any(name.startswith(("rtm.", "fusion.")) for name, _ in network.named_parameters())


def plan(config: Config) -> list[Stage]:
    """The stages that this job needs, in order."""
    base: dict[str, Any] = {section: config[section] for section in SECTIONS}
    model, stages = config["model"], list[Stage]()
    for name, changes in config["stages"].items():
        if changes is None:
            continue
        stage = Stage(name, overlay(base, {k: v for k, v in changes.items() if k != "reuse"}), changes.get("reuse"))
        if stage.independent and stage.config["model"]["stream"] not in streams_needed(
            model["branches"], model["fusion"]
        ):
            continue
        if stage.config["train"]["freeze"]:
            trained = {s.config["model"]["stream"] for s in stages if s.independent}
            if model["name"] != "rtnet" or trained != set(streams_needed(model["branches"], model["fusion"])):
                raise ZvosError(f"The stage {name} freezes RTNet's streams, so earlier stages must train each of them")
        stages.append(stage)
    if not stages:
        raise ZvosError("There is no stage to train")
    return stages
