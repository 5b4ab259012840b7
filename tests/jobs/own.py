"""A user's parts, copied into each test's working directory as mine.py."""

import os
import signal
import time
from pathlib import Path

import lightning
import numpy as np
import torch
from torch import nn

import zvos


class Mine(nn.Module):
    directions = 1

    def __init__(self, width=4):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(5, width, 3, padding=1), nn.ReLU(), nn.Dropout(0.1))
        self.head = nn.Conv2d(width, 1, 1)
        self.tap = zvos.Tap()

    def forward(self, frames, flow):
        small = nn.functional.interpolate(frames.flatten(0, 1), flow.shape[-2:])
        logits = self.head(self.body(torch.cat([small, flow.flatten(0, 1)], dim=1)))
        self.tap.gate("belief", logits.sigmoid())
        return logits.unflatten(0, frames.shape[:2])


class Steady(Mine):
    def __init__(self):
        super().__init__()
        self.body[2] = nn.Identity()


class OnBackbone(nn.Module):
    directions = 0

    def __init__(self, backbone):
        super().__init__()
        self.backbone, self.head = backbone, nn.Conv2d(backbone.channels[0], 1, 1)

    def forward(self, frames, flow):
        return self.head(self.backbone.stage(0, frames.flatten(0, 1))).unflatten(0, frames.shape[:2])


class Flat(Mine):
    def forward(self, frames, flow):
        return super().forward(frames, flow)[:, 0]


class Pyramid(nn.Module):
    channels = (4, 4, 8, 8)

    def __init__(self, pictures=1):
        super().__init__()
        sizes = zip((3 * pictures, 4, 4, 8), self.channels, (4, 2, 2, 2), strict=True)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, stride, stride) for a, b, stride in sizes)

    def stage(self, index, x):
        return self.convs[index](x)


class Mean(nn.Module):
    def __init__(self, channels, share=0.5):
        super().__init__()
        self.share = nn.Parameter(torch.full((channels, 1, 1), share))

    def forward(self, appearance, motion):
        return torch.lerp(appearance, motion, self.share.to(motion.dtype))


class Drift:
    def __init__(self, speed=1.0):
        self.speed = speed

    def __call__(self, first, second):
        return np.full((*first.shape[:2], 2), self.speed)


def squared(logits, masks, power=2):
    return (logits.sigmoid() - masks).abs() ** power


def read(root, tested):
    def video(name):
        frames, masks = (sorted(map(str, Path(root, kind, name).iterdir())) for kind in ("frames", "masks"))
        return zvos.Video(name, tuple(frames), {t: zvos.Label((mask,)) for t, mask in enumerate(masks)})

    return zvos.DataSet("mine", "my layout", train=(video("walk"),), test=(video(tested),))


class Interrupt(lightning.Callback):
    """Sends the signal named in a file at its step, once, to this process or to the one that started it."""

    def on_train_batch_start(self, trainer, *_):
        if (order := Path("signal")).exists() and trainer.is_global_zero:
            name, step = order.read_text().split()
            if trainer.global_step == int(step):
                order.unlink()
                os.kill(os.getppid() if trainer.world_size > 1 else os.getpid(), getattr(signal, name))
                time.sleep(2 if trainer.world_size > 1 else 0)  # until it has been passed on
