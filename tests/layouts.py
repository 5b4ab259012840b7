"""Each data set's layout on disk, traps included, with small frames of objects that move over a texture.

A writer takes the folder to fill, and returns the true mask of every labelled frame: `truth[video name][frame stem]`.
"""

import json
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

HEIGHT, WIDTH = 64, 96
STEP = 2  # pixels that both objects move to the right in each frame
PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0] + [64, 0, 128] * 252 + [224, 224, 192]


def scene(name, t):
    """Frame `t` of the video `name`, and its ids: 0 for the background, 1 and 2 for the objects."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    ground, cloth = (cv2.resize(rng.integers(0, 90, (16, 24, 3), np.uint8), (WIDTH, HEIGHT)) for _ in range(2))
    top, left = 2 * rng.integers(2, 6, 2)
    ids = np.zeros((HEIGHT, WIDTH), np.uint8)
    ids[top : top + 24, left : left + 28] = 1
    ids[top + 32 : top + 44, left + 8 : left + 24] = 2
    ids, cloth = np.roll(ids, STEP * t, axis=1), np.roll(cloth, STEP * t, axis=1)
    return np.where(ids[..., None] > 0, cloth + np.uint8([160, 100, 20]), ground), ids


def save(path, image, palette=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(image * np.uint8(255) if image.dtype == bool else image)
    if palette:
        picture.putpalette(palette)
    picture.save(path, **({"quality": 92} if Path(path).suffix == ".jpg" else {}))


def text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def predictions(folder, truth):
    """Perfect masks, as `<folder>/<video>/<frame>.png`."""
    for name, masks in truth.items():
        for stem, mask in masks.items():
            save(folder / name / f"{stem}.png", mask)
    return folder


def clip(name, frame_folder, mask_folder, stems, labelled=None, palette=None):
    truth = {}
    for t, stem in enumerate(stems):
        frame, ids = scene(name, t)
        save(frame_folder / f"{stem}.jpg", frame)
        if labelled is None or t in labelled:
            truth[stem] = ids > 0
            if palette:
                ids[-2:] = 255  # void
            save(mask_folder / f"{stem}.png", ids if palette else ids > 0, palette)
    return truth


def numbered(frames, step=1):
    return [f"{t * step:05d}" for t in range(frames)]


def _davis(root, names, frames, palette=None):
    trees = root / "JPEGImages/480p", root / "Annotations/480p"
    return {name: clip(name, trees[0] / name, trees[1] / name, numbered(frames), palette=palette) for name in names}


def davis16(root, train=("bear", "surf", "flamingo"), val=("camel", "dog"), frames=6):
    """flamingo is a development sequence."""
    for split, names in (("train", train), ("val", val)):
        pairs = [(name, stem) for name in names for stem in numbered(frames)]
        lines = [f"/JPEGImages/480p/{name}/{stem}.jpg /Annotations/480p/{name}/{stem}.png " for name, stem in pairs]
        text(root / f"ImageSets/480p/{split}.txt", lines)
    truth = _davis(root, (*train, *val), frames)
    grey = truth[train[0]]["00001"] * np.uint8(255)
    save(root / f"Annotations/480p/{train[0]}/00001.png", np.dstack([grey, np.full_like(grey, 255)]))
    return truth


def davis17(root, frames=6):
    lists = {"2016/train": ["bear", "flamingo"], "2016/val": ["camel"]}
    lists |= {"2017/train": ["bear", "boxing-fisheye", "flamingo"], "2017/val": ["camel", "judo"]}
    for name, lines in lists.items():
        text(root / f"ImageSets/{name}.txt", lines)
    return _davis(root, lists["2017/train"] + lists["2017/val"], frames, PALETTE)


def youtube_vos(root, names=("003234408d", "0043f083b5"), frames=12):
    for part in ("train", "valid"):
        text(root / part / "meta.json", [json.dumps({"videos": {}})])
    clip("0062f687f1", root / "valid/JPEGImages/0062f687f1", root / "valid/Annotations/0062f687f1", numbered(2, 5), [0])
    trees = root / "train/JPEGImages", root / "train/Annotations"
    return {name: clip(name, trees[0] / name, trees[1] / name, numbered(frames, 5), palette=PALETTE) for name in names}


def duts(root, images=4):
    truth = {}
    for name in (f"ILSVRC2012_test_{i:08d}" for i in range(images)):
        frame, ids = scene(name, 0)
        soft = np.where(ids > 0, np.uint8(200), cv2.dilate(np.uint8(ids > 0), np.ones((3, 3))) * np.uint8(100))
        save(root / f"DUTS-TR-Image/{name}.jpg", frame)
        save(root / f"DUTS-TR-Mask/{name}.png", soft if truth else np.dstack([soft] * 3))
        truth[name] = {name: ids > 0}
    return truth


def fbms(root, frames=6):
    """cars1 has grey labels, camel01 colours on white, and region 2 of marple7 is background."""
    truth = {}
    for part, name in (("Trainingset", "cars2"), ("Testset", "camel01"), ("Testset", "cars1"), ("Testset", "marple7")):
        folder, coloured = root / part / name, name == "camel01"
        stems, labelled = [f"{name}_{t + 8}" for t in range(frames)], (0, 2, frames - 1)
        shades = np.uint8([[255, 255, 255], [255, 0, 0], [0, 0, 0]] if coloured else [0, 255, 40])
        values = [16777215, 16711680, 0] if coloured else shades
        lines = ["Ground truth definition file; do not change!", "", "Total number of regions:", 3]
        for region, value in enumerate(values):
            lines += [f"Scale of region {region}:", value]
        lines += ["", "Confusion penality matrix:", "0 1 1", "1 0 1", "1 1 0", ""]
        lines += ["Total number of frames in this shot:", frames, "Total number of labeled frames for this shot:", 3]
        truth[name] = {}
        for t, stem in enumerate(stems):
            frame, ids = scene(name, t)
            save(folder / f"{stem}.jpg", frame)
            if t in labelled:
                label = f"{stem}_gt.ppm" if coloured else f"{name}_{t:03d}.pgm"
                save(folder / "GroundTruth" / label, shades[ids])
                save(folder / "GroundTruth" / f"{stem}_PROB_gt.ppm", frame)
                lines += ["Frame number:", t, "File name:", label, "Input file name:", f"{stem}.ppm"]
                truth[name][stem] = ids == 1 if name == "marple7" else ids > 0
        text(folder / f"{name}.bmf", [f"{frames} 1", *(f"{stem}.ppm" for stem in stems)])
        text(folder / "GroundTruth" / f"{name}Def.dat", lines)
    return truth


def youtube_objects(root, masks=None, frames=6):
    """Labels are JPEG files at half size, under `masks` if it is given. The truth is at the frames' size."""
    truth = {}
    shots = [("bird", "0001", "001"), ("cat", "0001", "001"), ("cat", "0002", "003")]
    for group, video, shot in [*shots, ("dog", "0001", "001")]:  # the last has no labels
        name, path = f"{group}_{video}_{shot}", f"{group}/data/{video}/shots/{shot}"
        for t in range(frames):
            frame, ids = scene(name, t)
            save(root / path / f"frame{t + 1:04d}.jpg", frame)
            if group != "dog" and t % 3 == 0:
                save((masks or root) / path / f"labels/{t + 1:05d}.jpg", ids[::2, ::2] > 0)
                truth.setdefault(name, {})[f"frame{t + 1:04d}"] = ids > 0
    return truth


def segtrack(root, frames=5):
    """bmx has a folder for each object, frog one mask with soft edges."""
    truth = {"bmx": {}, "frog": {}}
    for name, t in ((name, t) for name in truth for t in range(frames)):
        (frame, ids), stem = scene(name, t), f"{name}_{t:05d}"
        save(root / f"JPEGImages/{name}/{stem}.{'bmp' if name == 'bmx' else 'png'}", frame)
        if name == "bmx":
            save(root / f"GroundTruth/bmx/1/{stem}.png", ids == 1)
            save(root / f"GroundTruth/bmx/2/{stem}.bmp", ids == 2)
        else:
            halo = cv2.dilate(np.uint8(ids > 0), np.ones((3, 3))) * np.uint8(90)
            save(root / f"GroundTruth/frog/{stem}.png", np.dstack([np.where(ids > 0, np.uint8(255), halo)] * 3))
        truth[name][stem] = ids > 0
    return truth


def visal(root, frames=6):
    """cow's frames are not named after it, and rider's lie in Imgs as in repacks. The masks have faint specks."""
    truth = {}
    for name, prefix, place in (("cow", "cow4_frame", "cow"), ("rider", "rider_image", "rider/Imgs")):
        for t in range(frames):
            (frame, ids), stem = scene(name, t), f"{prefix}{t + 1:04d}"
            save(root / f"ViSal/{place}/{stem}.bmp", frame)
            if t % 5 == 0:
                mask = np.dstack([np.uint8(ids > 0) * 255] * 3)
                mask[-1, ::3] = 1, 0, 3
                save(root / f"GroundTruth/{stem}.bmp", mask)
                truth.setdefault(name, {})[stem] = ids > 0
    return truth


def recode(folder, change):
    """Save every 0/255 mask under `folder` again, as `change` makes it from the boolean mask."""
    for path in folder.rglob("*.png"):
        save(path, change(np.asarray(Image.open(path).convert("L")) > 127))


def folder(root, labelled=None, lists=True, frames=6):
    """A user's own videos, with masks for the frame indices in `labelled` or for all."""
    names = {"train": ["walk", "my dog"], "dev": ["run"], "test": ["café [1]"]}
    for split in names if lists else ():
        text(root / f"{split}.txt", names[split])
    stems = [f"frame{t + 8}" for t in range(frames)]
    every = [name for split in names.values() for name in split]
    return {name: clip(name, root / "frames" / name, root / "masks" / name, stems, labelled) for name in every}


def pack(root, names=("bear", "flamingo", "camel"), resolution="480p", labelled=None, frames=6):
    """With flow as colour images (red is to the right, white is still), one fewer than there are frames."""
    truth = {}
    for name in names:
        images, flows, masks = (root / tree / resolution / name for tree in ("JPEGImages", "JPEGFlows", "Annotations"))
        truth[name.replace("/", "_")] = clip(name, images, masks, numbered(frames), labelled)
        for t, stem in enumerate(numbered(frames - 1)):
            moving = scene(name, t)[1][..., None] > 0
            save(flows / f"{stem}.jpg", np.where(moving, np.uint8([255, 0, 0]), np.uint8(255)))
    return truth


WRITERS = {
    writer.__name__: writer
    for writer in (davis16, davis17, youtube_vos, fbms, youtube_objects, segtrack, visal, duts, pack, folder)
}
