"""The structure of the configs of `train` and `evaluate`. Plain data is read here, once; objects flow from here on."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic import ValidationError as Invalid

from zvos.data.augment import Augmentation
from zvos.errors import ZvosError, nearest
from zvos.flow.inputs import Inputs
from zvos.parts import Spec

ELSEWHERE = {"checkpoint": "init", "ckpt_path": "init"}  # what other tools call a key


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @classmethod
    def read(cls, plain: Mapping[str, Any], prefix: str = "") -> Self:
        """An error is one line, which names the key."""
        try:
            return cls.model_validate(plain)
        except Invalid as invalid:
            errors = invalid.errors()
        unknown = [error["loc"] for error in errors if error["type"].startswith(("extra", "unexpected"))]
        if not unknown:
            key = prefix + ".".join(map(str, errors[0]["loc"][:2]))
            raise ZvosError(f"{key}={errors[0]['input']!r}: {errors[0]['msg'].removeprefix('Value error, ')}")
        *path, last = map(str, unknown[0])
        known = reduce(lambda section, key: section[key], path, plain).keys() - {loc[-1] for loc in unknown}
        hint = f" Did you mean {ELSEWHERE[last]}?" if last in ELSEWHERE else nearest(last, known)
        raise ZvosError(f"There is no setting {prefix}{'.'.join([*path, last])}.{hint}")


class Training(Section):
    batch_size: PositiveInt
    frames: PositiveInt
    epochs: PositiveInt
    epoch_steps: PositiveInt | None
    passes: PositiveFloat
    keep: Literal["best", "last"]
    dev_every: PositiveInt
    use_dev: bool
    only: str | None
    freeze: bool | list[str]
    freeze_norm: bool
    workers: NonNegativeInt | None


class Mixed(Section):
    """A further training set. Other keys are for `open_data`."""

    model_config = ConfigDict(extra="allow")
    root: str | None = None
    weight: NonNegativeFloat | None = None

    @property
    def spec(self) -> Spec:
        return self.model_dump(exclude={"weight"})

    @property
    def is_used(self) -> bool:
        return bool(self.root or self.spec.get("_target_")) and self.weight != 0


class Settings(Section):
    """What a stage trains with. The keys of a `Spec` are checked by the part that it builds."""

    model: Spec
    backbone: Spec
    loss: Spec
    flow: Spec
    optimizer: Spec
    trainer: Spec
    callbacks: Spec
    mix: dict[str, Mixed]
    inputs: Inputs
    augment: Augmentation
    train: Training
    seed: NonNegativeInt


class TrainConfig(Settings):
    """A job. Each of its stages lays changes over the job's `Settings`."""

    name: str | None
    row: str | None
    init: str | None
    score_on: Literal["test", "dev"] | None
    accept_changes: bool
    trust_code: bool
    data: Spec
    logger: Spec
    stages: dict[str, Spec | None]
    ablation: Spec | None = None


class EvaluateConfig(Section):
    checkpoint: str
    split: Literal["train", "dev", "test"]
    flip: bool
    whole: bool | None
    temporal: bool
    saliency: bool
    save_masks: bool
    runtime: str
    trust_code: bool
    data: Spec
    trainer: Spec
    flow: Spec | None = None
    refine: Spec | None = None
