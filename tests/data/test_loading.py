from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from zvos.data.augment import Augmentation, Sample
from zvos.data.generated import generate, render
from zvos.data.loader import Samples
from zvos.data.mixing import mix_sets
from zvos.data.sampler import Sampler
from zvos.data.textures import smooth_noise
from zvos.errors import ZvosError
from zvos.flow import FlowCache
from zvos.flow.estimators import DIS
from zvos.flow.inputs import Inputs
from zvos.images import read_frame, write_png
from zvos.structures import DataSet, Video


def texture(seed=0):
    return (128 + 40 * smooth_noise(np.random.default_rng(seed), (96, 160), 14, 3)).clip(0, 255).astype(np.uint8)


def videos(prefix, count, frames=5):
    return tuple(Video(f"{prefix}{n}", ("",) * frames, dict.fromkeys(range(frames))) for n in range(count))


@pytest.mark.parametrize("seed", range(8))
def test_flow_matches_the_frames_after_augmentation(seed):
    """Following the augmented flow from the augmented frame leads to the same content in its neighbours."""
    augmentation = Augmentation(
        vertical_flip=0.5, rotate=30, scale=(0.8, 1.4), shift=0.03, sizes=[(96, 160), (120, 140)]
    )
    frames = np.stack([np.roll(texture(), (-2 * t, 3 * t), (0, 1)) for t in (0, 1, -1)])
    pictures = torch.from_numpy(np.concatenate([frames, np.full_like(frames[..., :1], 255)], axis=3)).permute(
        0, 3, 1, 2
    )
    flow = torch.tensor([3.0, -2, -3, 2])[:, None, None].expand(3, 4, 48, 80)
    warp, color = augmentation.draw(np.random.default_rng(seed), 1, 160 / 96)
    batch = augmentation.apply(default_collate([Sample(pictures, flow, warp.expand(3, 2, 3), color)]), seed)
    now, *neighbours = batch.frames[0].permute(0, 2, 3, 1).numpy()
    height, width = now.shape[:2]
    vectors = cv2.resize(batch.flow[0, 0].permute(1, 2, 0).numpy(), (width, height))
    pixels, middle = np.dstack(np.meshgrid(range(width), range(height))).astype(np.float32), np.s_[35:-35, 55:-55]
    for direction, neighbour in enumerate(neighbours):
        followed = cv2.remap(
            neighbour, pixels + vectors[..., 2 * direction : 2 * direction + 2], None, cv2.INTER_LINEAR
        )
        assert abs(followed - now)[middle].mean() < 0.1 * abs(neighbour - now)[middle].mean()


def test_rotation_keeps_a_circle_round():
    disc = cv2.circle(np.zeros((96, 160), np.uint8), (80, 48), 30, 255, -1)
    augmentation = Augmentation(rotate=60)
    choices = augmentation.draw(np.random.default_rng(1), 1, 160 / 96)
    sample = Sample(torch.from_numpy(disc).expand(1, 4, 96, 160), torch.zeros(1, 0, 48, 80), *choices)
    assert ((augmentation.apply(default_collate([sample])).masks[0, 0, 0].numpy() > 0.5) != (disc > 0)).sum() < 150


def test_sampler_mixes_by_weight_in_whole_passes():
    sampler = Sampler([videos("a", 4), videos("b", 50)], [1, 3], [0])
    drawn = [(owner, video.name, t) for owner, video, t in map(sampler.__getitem__, range(2000))]
    assert Counter(owner for owner, *_ in drawn[:40]) == {0: 10, 1: 30}
    assert set(Counter(item for item in drawn if item[0] == 0).values()) == {25}
    assert set(Counter(item for item in drawn if item[0] == 1).values()) == {6}
    assert Sampler([videos("a", 4), videos("b", 50)], [1, 3], [0])[1234] == sampler[1234]


def test_held_out_videos_never_arrive_through_another_set_or_under_another_name():
    first, second, third, fourth = generate(train=4, dev=0, test=0, frames=4, height=64, width=96).train
    copies = replace(third, name="copy"), Video("part", third.frames[1:3], {0: third.labels[1]})
    main = DataSet("main", "", (first, copies[0]), (second,), (third,))
    other = DataSet("other", "", (second, third, fourth, copies[1]))
    assert mix_sets(main, {"other": (other, None)}, False, [0]).sets == [(first,), (fourth,)]
    assert mix_sets(main, {"other": (other, None)}, True, [0]).sets == [(first, second), (second, fourth)]


@pytest.mark.parametrize("chance", [0, 1])
def test_flow_is_dropped_and_frames_are_unrelated_by_their_chances(chance):
    scenes = generate(train=6, dev=0, test=0, frames=4, height=64, width=96).train
    owners = {read_frame(frame)[..., 0].tobytes(): video.name for video in scenes for frame in video.frames}
    augmentation = Augmentation(drop_flow=chance, unrelated=chance)
    samples = Samples(Sampler([scenes], [1], [0]), FlowCache(DIS()), Inputs(64, 96), augmentation, 2, 2)
    drawn = [samples[n] for n in range(12)]
    mixed = [len({owners[frame[0].numpy().tobytes()] for frame in sample.pictures}) > 1 for sample in drawn]
    assert {bool(sample.flow.any()) for sample in drawn} == {not chance}
    assert sum(mixed) >= 8 if chance else not any(mixed)


def test_generated_scenes_hold_a_vivid_distractor_and_a_moving_object():
    with_distractor = 0
    for seed in range(6):
        (frame, mask), *_, (_, later) = render((seed,), 6, 128, 224)
        vivid = cv2.cvtColor(frame, cv2.COLOR_RGB2HSV)[..., 1] > 150
        assert vivid[mask].mean() > 0.7
        assert (mask != later).sum() > 0.2 * mask.sum()
        with_distractor += (vivid & ~mask).sum() > 0.2 * mask.sum()
    assert with_distractor >= 5


def test_partners_stay_within_the_span_and_edge_maps_are_read_by_name(tmp_path):
    (video,) = generate(train=1, dev=0, test=0, frames=8, height=64, width=96).train
    for t in range(8):
        write_png(tmp_path / video.name / f"{t:05d}.png", np.full((32, 48), 10 * t, np.uint8))
    inputs = Inputs(64, 96, span=2)
    samples = Samples(Sampler([[video]], [1], [0]), FlowCache(DIS()), inputs, Augmentation(), 2, 2, str(tmp_path))
    assert {int(samples[n].pictures[:, 4, 0, 0].int().diff()) for n in range(40)} == {-20, -10, 10, 20}
    with pytest.raises(ZvosError, match="No edge map"):
        replace(samples, edges=str(tmp_path / "absent"))[0]
