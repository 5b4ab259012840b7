"""A timm backbone, opened up so that a network can change the features between its stages."""

from typing import Any

import timm
from timm.models.mobilenetv3 import MobileNetV3
from timm.models.resnet import ResNet
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from zvos.errors import ZvosError
from zvos.networks.layers import ImageNetInput


class Backbone(nn.Module):
    """Four stages, at strides 4, 8, 16 and 32. The first takes pictures in [0, 1].

    Args:
        name: A timm ResNet or MobileNetV4-conv, with its weight tag.
        pretrained: Download the ImageNet weights.
        pictures: How many RGB pictures are stacked in the input.
        output_stride: 16 or 8 dilates a ResNet's last stages in place of striding them.
        recompute: Keep only each block's input for the backward pass, trading time for memory.
    """

    def __init__(
        self, name: str, pretrained: bool, pictures: int = 1, output_stride: int = 32, recompute: bool = False
    ) -> None:
        super().__init__()
        if ":" in name or not timm.is_model(name):  # a checkpoint may not point at an arbitrary repository
            raise ZvosError(f"timm has no backbone named {name!r}")
        dilation: dict[str, Any] = {} if output_stride == 32 else {"output_stride": output_stride}
        try:
            model = timm.create_model(name, pretrained=pretrained, in_chans=3 * pictures, **dilation)
        except Exception as error:
            if not pretrained:
                raise
            raise ZvosError(
                f"Cannot get the pretrained weights of {name} ({type(error).__name__}). "
                "Check the connection to huggingface.co, or ask for random weights with backbone.pretrained=false."
            ) from error
        stages: list[Any]
        if isinstance(model, ResNet):
            stem = [model.conv1, model.bn1, model.act1, model.maxpool]
            stages = [model.layer1, model.layer2, model.layer3, model.layer4]
        elif isinstance(model, MobileNetV3) and name.startswith("mobilenetv4_conv"):
            stem, stages = [model.conv_stem, model.bn1], list(model.blocks[:4])
        else:
            raise ZvosError(f"The backbone {name} is neither a ResNet nor a MobileNetV4-conv")
        self.stem = nn.Sequential(ImageNetInput(pictures), *stem)
        self.stages = nn.ModuleList(stages)
        self.channels = [[m for m in s.modules() if isinstance(m, nn.BatchNorm2d)][-1].num_features for s in stages]
        self.recompute = recompute

    def stage(self, index: int, x: Tensor) -> Tensor:
        for block in [self.stem] * (index == 0) + list(self.stages[index].children()):
            x = checkpoint(block, x, use_reentrant=False) if self.recompute and self.training else block(x)
        return x
