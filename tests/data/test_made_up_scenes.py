"""Scenes, motion and presentation that are made up for training."""

import cv2
import numpy as np
import pytest

from zvos.data.augment import Augmentation
from zvos.data.generated import generate
from zvos.data.loader import Samples
from zvos.data.made_up_motion import made_up_flow
from zvos.data.presentation import degraded, draw_overlay, overlaid
from zvos.data.sampler import Sampler
from zvos.data.stills import Scene, compose, without_object
from zvos.data.textures import smooth_noise
from zvos.flow import FlowCache
from zvos.flow.estimators import DIS
from zvos.flow.fields import remove_camera_motion
from zvos.flow.inputs import Inputs

DISC = cv2.circle(np.zeros((96, 160), np.uint8), (80, 48), 25, 255, -1)
WHITE_DISC = np.dstack([DISC] * 3), DISC
TEXTURE = (128 + 40 * smooth_noise(np.random.default_rng(0), (96, 160), 14, 3)).clip(0, 255).astype(np.uint8)


def speeds(seed, **options):
    """The estimated speed, less the camera's, of a textured disc and of its ground."""
    scene = Scene(TEXTURE, cv2.flip(TEXTURE, -1))
    scene.add(DISC, labelled=True)
    flow = made_up_flow(np.random.default_rng(seed), scene, DIS(), 1, **options)[0]
    length = np.linalg.norm(remove_camera_motion(flow), axis=2)
    return length[DISC > 0], length[DISC == 0]


def test_made_up_motion_sets_the_object_apart_unless_it_rests():
    def contrast(**options):
        return np.median([disc.mean() / rest.mean() for disc, rest in (speeds(n, **options) for n in range(15))])

    assert contrast() > 3
    assert contrast(resting=[0]) < 2


def test_a_limb_leaves_part_of_the_object_nearly_still():
    def evenness(limbs):
        return np.median([np.divide(*np.quantile(speeds(n, limbs=limbs)[0], [0.25, 0.9])) for n in range(25)])

    assert evenness(limbs=1) < 0.6 * evenness(limbs=0)


@pytest.mark.parametrize("crowded", [False, True])
def test_composed_scenes_label_object_pixels_only(crowded):
    with_distractor, counts = 0, []
    for seed in range(20):
        scene = compose(np.random.default_rng(seed), WHITE_DISC, lambda: WHITE_DISC, (64, 112), True, crowded)
        label = scene.mask()
        assert np.median(scene.image[label > 250]) > 50 if (label > 250).any() else label.any()
        with_distractor += (scene.image[label == 0] > 250).any()
        counts.append(sum(thing.labelled for thing in scene.things))
    assert with_distractor > 5
    assert max(counts) >= 4 if crowded else max(counts) == 1


def test_strings_belong_to_the_object():
    plain, strung = (
        compose(np.random.default_rng(3), WHITE_DISC, lambda: WHITE_DISC, (96, 160), strings=strings).mask() > 127
        for strings in (False, True)
    )
    added = (strung & ~plain).astype(np.uint8)
    assert not (plain & ~strung).any()
    assert added.sum() > 20
    assert cv2.connectedComponents(strung.astype(np.uint8))[0] == cv2.connectedComponents(plain.astype(np.uint8))[0]


def test_scenery_shows_nothing_of_the_object():
    image, mask = without_object(WHITE_DISC)
    assert image.shape == WHITE_DISC[0].shape
    assert not image.any()
    assert not mask.any()
    scenes = generate(train=4, dev=0, test=0, frames=4, height=64, width=96).train
    samples = Samples(Sampler([scenes], [1], [0]), FlowCache(DIS()), Inputs(64, 96), Augmentation(scenery=1), 2)
    assert sum(not samples[n].pictures[:, 3].any() for n in range(12)) >= 8


@pytest.mark.parametrize("seed", range(4))
def test_an_overlay_stands_still_and_leaves_the_rest_alone(seed):
    picture = cv2.resize(TEXTURE, (672, 384))
    overlay = draw_overlay(np.random.default_rng(seed), picture.shape[:2])
    frame, (flow,) = overlaid(overlay, picture, [np.full((384, 672, 2), 3, np.float32)])
    solid, clear = overlay[..., 3] == 255, overlay[..., 3] == 0
    assert (frame[solid] == overlay[solid][:, :3]).all()
    assert (frame[clear] == picture[clear]).all()
    assert np.median(flow[solid]) < 1
    assert np.median(flow[clear]) == 3


@pytest.mark.parametrize("seed", range(4))
def test_a_degraded_frame_shows_the_same_scene(seed):
    worse = degraded(np.random.default_rng(seed), TEXTURE)
    assert np.abs(worse.astype(int) - TEXTURE).mean() > 2
    assert np.corrcoef(*(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY).ravel() for x in (worse, TEXTURE)))[0, 1] > 0.5
