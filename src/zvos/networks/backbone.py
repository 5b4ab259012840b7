"""A timm backbone, opened up so that a network can change the features between its stages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zvos.errors import ZvosError
from zvos.networks.layers import IMAGENET, Normalize, resize

STRIDES = (4, 8, 16, 32)
TRIAL_SIZE = (77, 45)  # portrait, and a multiple of no stride
MULTIPLES = (1, 4, 32)  # pictures are stretched to a multiple of the first of these that the model takes
SWIN = ("swin_transformer", "swin_transformer_v2", "swin_transformer_v2_cr")  # fixed to one size unless told otherwise


class Pyramid(nn.Module):
    """All that the networks ask of a backbone. A user's own needs these two members, and need not inherit them.

    It is built with `pictures=1`, or `pictures=2` for RTNet's motion stream, if its class takes that argument.
    """

    channels: Sequence[int]  # of the four stages' features

    def stage(self, index: int, x: Tensor) -> Tensor:
        """Stage 0 takes `(N, 3 * pictures, H, W)` in [0, 1], and stages 1 to 3 features shaped as the last one's.

        Each returns `(N, channels[index], h, w)`, best at strides 4, 8, 16 and 32.
        """
        raise NotImplementedError


class Backbone(Pyramid):
    """Any timm model whose features at strides 4, 8, 16 and 32 follow one from another.

    Args:
        name: The timm model, with its weight tag.
        pretrained: Download the tag's weights.
        pictures: How many RGB pictures are stacked in the input.
        output_stride: 16 or 8 dilates the last stages in place of striding them, where timm can.
        recompute: Keep only each block's input for the backward pass, trading time for memory.
        imagenet_statistics: Normalise pictures by ImageNet's mean and deviation, whatever the tag was trained with.
    """

    def __init__(
        self,
        name: str,
        pretrained: bool,
        pictures: int = 1,
        output_stride: int = 32,
        recompute: bool = False,
        imagenet_statistics: bool = False,
    ) -> None:
        super().__init__()
        model = _create(name, pretrained, pictures, output_stride)
        levels = [level for level in model.feature_info.get_dicts() if level["reduction"] <= STRIDES[-1]][-4:]
        if (strides := [level["reduction"] for level in levels]) != [min(s, output_stride) for s in STRIDES]:
            raise ZvosError(f"The backbone {name} has features at strides {strides}, where 4, 8, 16 and 32 are needed")
        parts = _split(getattr(model, "model", model), [level["module"] for level in levels])
        if not parts:
            raise ZvosError(f"The backbone {name} cannot be run stage by stage: its features lie inside its blocks")
        mean, std = IMAGENET if imagenet_statistics else (model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
        self.stem = nn.Sequential(Normalize(mean, std, pictures), *parts[0][:-1])
        self.stages = nn.ModuleList(_chain(modules) for modules in [parts[0][-1:], *parts[1:]])
        self.channels = [level["num_chs"] for level in levels]
        self.channels_last = getattr(model, "output_fmt", None) == "NHWC"
        self.recompute = recompute
        self.multiple = 1
        self._try_out(name, model, pictures)
        if name.startswith("mobilenetv4"):  # it ends by widening the features several times over, for its classifier
            *kept, widening = parts[3]
            self.stages[3], self.channels[3] = _chain(kept), next(widening.parameters()).shape[1]

    def stage(self, index: int, x: Tensor) -> Tensor:
        if index == 0:
            x = self._run(self.stem, self._stretch(x))
        elif self.channels_last:
            x = x.permute(0, 2, 3, 1)
        stage = self.stages[index]
        for block in stage if type(stage) is nn.Sequential else [stage]:
            x = self._run(block, x)
        return self._channels_first(x)

    def _channels_first(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2) if self.channels_last else x

    def _stretch(self, x: Tensor) -> Tensor:
        return x if self.multiple == 1 else resize(x, [side + -side % self.multiple for side in x.shape[-2:]])

    def _run(self, block: nn.Module, x: Tensor) -> Tensor:
        if not (self.recompute and self.training) or getattr(block, "inplace", False):
            return block(x)
        return checkpoint(block, x, use_reentrant=False, context_fn=lambda: (nullcontext(), _spare_buffers(block)))

    @torch.no_grad()
    def _try_out(self, name: str, model: nn.Module, pictures: int) -> None:
        """Find the sizes that the model takes, and refuse it unless its stages in turn give timm's own features."""
        if next(model.parameters()).is_meta:  # only a config is being checked
            return
        x = torch.linspace(0, 1e4, 3 * pictures * TRIAL_SIZE[0] * TRIAL_SIZE[1]).frac().view(1, -1, *TRIAL_SIZE)
        model.eval()
        for multiple in MULTIPLES:
            self.multiple = multiple
            try:
                theirs = [self._channels_first(y) for y in model(self.stem[0](self._stretch(x)))]
                break
            except (AssertionError, RuntimeError, ValueError) as error:
                if multiple == MULTIPLES[-1]:
                    raise ZvosError(f"The backbone {name} takes only some sizes: {_first_line(error)}") from error
        for index, channels in enumerate(self.channels):
            try:
                x = self.stage(index, x)
                fits = x.shape[1] == channels and any(y.shape == x.shape and _close(x, y) for y in theirs)
            except (AssertionError, AttributeError, NotImplementedError, RuntimeError, TypeError, ValueError):
                fits = False
            if not fits:
                raise ZvosError(f"The backbone {name} cannot be run stage by stage: more than features passes between")
        model.train()


def _create(name: str, pretrained: bool, pictures: int, output_stride: int) -> Any:
    if ":" in name or not timm.is_model(name):  # a checkpoint may not point at an arbitrary repository
        raise ZvosError(f"timm has no backbone named {name!r}")
    options: dict[str, Any] = {"features_only": True, "in_chans": 3 * pictures}
    if output_stride != 32:
        options["output_stride"] = output_stride
    if timm.models.is_model_in_modules(name, SWIN):
        options["strict_img_size"] = False
    try:
        return timm.create_model(name, pretrained=pretrained, **options, **_downloaded(name) if pretrained else {})
    except Exception as error:  # timm's models, and the hub's HTTP library, each raise their own kinds
        if not pretrained:
            dilated = f" with output_stride={output_stride}" if "output_stride" in options else ""
            raise ZvosError(f"timm cannot give the features of {name}{dilated}: {_first_line(error)}") from error
        _create(name, False, pictures, output_stride)  # raises if the fault is not the download's
        raise ZvosError(
            f"Cannot get the pretrained weights of {name} ({type(error).__name__}). "
            "Check the connection to huggingface.co, or ask for random weights with backbone.pretrained=false."
        ) from error


def _downloaded(name: str) -> dict[str, Any]:
    """Options that take the weights from the hub's cache. timm would ask the hub again in each job of a sweep."""
    config = timm.get_pretrained_cfg(name)
    file = config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return {"pretrained_cfg_overlay": {"file": file, "custom_load": False}} if isinstance(file, str) else {}


def _split(model: nn.Module, ends: list[str]) -> list[list[nn.Module]] | None:
    """The model's modules in order, as a list for each stage. `ends` are the paths of the stages' last modules."""
    ends = [end.replace(".", "_") for end in ends]  # as timm renames the modules that it flattens

    def walk(parent: nn.Module, prefix: str) -> Iterator[tuple[str, nn.Module]]:
        for name, child in parent.named_children():
            path = prefix + name
            if path not in ends and any(end.startswith(f"{path}_") for end in ends):
                yield from walk(child, f"{path}_")
            else:
                yield path, child

    parts: list[list[nn.Module]] = [[]]
    for path, module in walk(model, ""):
        parts[-1].append(module)
        if path == ends[-1]:
            return parts if len(parts) == len(ends) else None
        if path in ends:
            parts.append([])
    return None


def _chain(modules: list[nn.Module]) -> nn.Module:
    return modules[0] if len(modules) == 1 else nn.Sequential(*modules)


@contextmanager
def _spare_buffers(block: nn.Module) -> Iterator[None]:
    """Give a block copies of its buffers, so that running it again leaves BatchNorm's statistics alone."""
    kept = [(module, name, x) for module in block.modules() for name, x in module.named_buffers(recurse=False)]
    for module, name, buffer in kept:
        setattr(module, name, buffer.clone())
    try:
        yield
    finally:
        for module, name, buffer in kept:
            setattr(module, name, buffer)


def _close(x: Tensor, y: Tensor) -> bool:
    return bool((x - y).abs().max() <= 1e-3 * y.abs().max())


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
