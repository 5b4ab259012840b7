"""Batches, with a stand-in for the network. tests/cli/test_segment.py stops real ones."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clips import cut_short, marked_frames, write_video
from PIL import Image

import zvos
from zvos.batch import replacing
from zvos.batch.outputs import Outputs
from zvos.batch.running import Batch
from zvos.batch.units import plan_units
from zvos.errors import ZvosError
from zvos.flow.inputs import Inputs
from zvos.images import write_png
from zvos.inference.predictor import Predictor
from zvos.video.part import Part

FRAMES = marked_frames(3)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fast():
    """`fast` with a network that marks everything."""
    segmenter = zvos.load("fast", device="cpu", runtime="torch")
    everything = Predictor(lambda frames, _: np.ones((*frames.shape[:2], 2, 2), np.float32), Inputs(8, 8))
    segmenter.predictor, segmenter.estimator = lambda _: everything, None
    segmenter.blueprint = replace(segmenter.blueprint, inputs=everything.inputs)
    return segmenter


@pytest.fixture
def run(fast):
    def run(*inputs, out="out", overwrite=False, start=None, watch=Batch.watch, **outputs):
        batch = Batch(fast, Outputs(**outputs), Part.parse(start, None), overwrite, watch)
        return list(batch.run(plan_units([Path(path) for path in inputs], Path(out)), Path(out)))

    return run


def sequence(name, count=3):
    for t in range(count):
        write_png(Path(name) / f"{t}.png", FRAMES[t])
    return name


def video(name, count=3):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return write_video(Path(name), FRAMES[:count])


def files(folder="out"):
    """The visible files, with their contents."""
    paths = [path.relative_to(folder) for path in Path(folder).rglob("[!.]*") if path.is_file()]
    return {path.as_posix(): (folder / path).read_bytes() for path in paths}


def folders(outcomes):
    assert [outcome.error for outcome in outcomes] == [None] * len(outcomes)
    return [outcome.unit.folder.relative_to("out").as_posix() for outcome in outcomes]


def test_the_same_command_does_only_what_is_missing(run):
    inputs = sequence("a"), "b.mp4", sequence("c")
    assert [(outcome.masks, bool(outcome.error)) for outcome in run(*inputs)] == [(3, False), (0, True), (3, False)]
    video("b.mp4")
    Path("out/c/masks/0.png").write_text("edited")
    Path("out/c/masks/1.png").unlink()
    assert [(outcome.masks, outcome.done_before) for outcome in run(*inputs)] == [(3, True), (3, False), (3, False)]
    assert (len(files()), files()["c/masks/0.png"]) == (9, b"edited")
    assert all(outcome.done_before for outcome in run(*inputs, overwrite=True))


@pytest.mark.parametrize("change", ["input", "model", "overlay", "start"])
def test_a_change_does_not_pass_as_finished(run, fast, monkeypatch, change):
    run(sequence("a"))
    before, options = files(), {"overlay": {"overlay": True}, "start": {"start": "1f"}}.get(change, {})
    if change == "input":
        write_png(Path("a/0.png"), FRAMES[1])
    if change == "model":
        monkeypatch.setattr(fast, "path", zvos.load("balanced").path)
    assert f"changed since: {change}" in run("a", **options)[0].error
    assert files() == before
    (outcome,) = run("a", overwrite=True, **options)
    assert (outcome.error, outcome.done_before, len(files())) == (
        None,
        False,
        {"overlay": 4, "start": 2}.get(change, 3),
    )


def test_results_are_replaced_only_by_finished_ones(run):
    run(*map(sequence, "abc"), cutouts=True)
    before = files("out/b")
    cut_short(Path("b/1.png"))
    a, b, c = run(*"abc", overwrite=True)
    assert "no mask for 1" in b.error
    assert files("out/b") == before
    assert (a.error, c.error, len(files("out/c"))) == (None, None, 3)
    assert not Path("out/c/cutouts").exists()


def test_a_damaged_input_keeps_failing_until_it_is_mended(run):
    cut_short(Path(sequence("a")) / "1.png")
    for done_before in (False, True):
        (outcome,) = run("a", overlay=True)
        assert (outcome.done_before, "no mask for 1" in outcome.error) == (done_before, True)
        assert set(files()) == {"masks/0.png", "masks/2.png", "overlay.mp4"}
    assert run(sequence("a"), overlay=True)[0][1:3] == (3, None)


def test_edits_are_moved_aside_and_other_files_stay(run):
    run(sequence("a"))
    for name in ("masks/1.png", "masks/notes.txt", "mine.png"):
        Path("out", name).write_text("mine")
    assert run("a", overwrite=True, start="1f")[0].edits == Path("out/edited")
    mine = {name for name, data in files().items() if data == b"mine"}
    assert mine == {"edited/masks/1.png", "masks/notes.txt", "mine.png"}
    assert set(files()) - mine == {"masks/1.png", "masks/2.png"}


@pytest.mark.parametrize("name", ["masks/drawn.png", "overlay.mp4"])
def test_the_users_own_files_are_never_replaced(run, name):
    run(sequence("a"))
    Path("out", name).touch()
    before = files()
    assert "zvos did not write" in run("a", overwrite=True, overlay=True)[0].error
    assert files() == before


def test_a_folder_of_the_first_release(run):
    for name in ("00000", "00001"):
        write_png(Path(f"out/masks/{name}.png"), FRAMES[0])
    Path("out/.zvos-files").write_text("masks/00000.png\nmasks/00001.png\n")
    os.utime("out/masks/00001.png", (0, Path("out/.zvos-files").stat().st_mtime + 60))
    assert "earlier run: choose another folder, or pass --overwrite" in run(sequence("a", 1))[0].error
    run("a", overwrite=True)
    assert set(files()) == {"masks/0.png", "edited/masks/00001.png"}


@pytest.mark.parametrize("moves", [0, 2])
def test_a_kill_while_results_are_swapped_loses_none(run, monkeypatch, moves):
    run(sequence("a"))
    left, move = iter(range(moves)), shutil.move
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="StopIteration"):
        patch.setattr(replacing.shutil, "move", lambda *paths: (next(left), move(*paths)))
        run("a", overwrite=True, cutouts=True)
    assert run("a", cutouts=True)[0].done_before
    assert len(files()) == 6


@pytest.mark.parametrize(("first", "second", "out"), [("a", "b", "out"), ("ab", "b", "out"), ("ab", "b", "out/a")])
def test_a_second_run_in_the_same_folder_is_refused(run, first, second, out):
    errors = []

    def meanwhile(results, _):
        errors.append(run(second, out=out, overwrite=True)[0].error)
        return results

    sequence("a"), sequence("b")
    run(*first, watch=meanwhile)
    assert "Another zvos is writing" in errors[0]


def test_a_folder_stays_with_its_input(run):
    other, first = video("other.mp4"), video("x/clip.mp4")
    assert folders(run(first, other)) == ["clip", "other"]
    added = [video(name, 2) for name in ("x/Clip.mkv", "y/clip.mp4", "z/clip.mp4", "masks.mp4")]
    names = ["Clip-mkv", "y-clip", "z-clip", "masks-mp4", "clip"]
    assert folders(run(*added, first)) == names
    Path("x").rename("moved")
    again = run("moved/clip.mp4", *added[:0:-1], "moved/Clip.mkv")
    assert (folders(again), all(outcome.done_before for outcome in again)) == (names[::-1], True)


def test_each_video_or_sequence_in_a_folder_is_an_input(run):
    video("in/a.mp4"), video("in/day 2/b.MOV"), sequence("in/c")
    first, *rest = map(Image.fromarray, FRAMES)
    first.save("in/stack.tif", save_all=True, append_images=rest)
    for name in ("thumb.jpg", "a.jpg", "c/folder.jpg", "day 2/photo.jpg"):
        Image.new("RGB", (8, 6)).save(f"in/{name}")
    Path("in/day 2/loop").symlink_to("..")
    for _ in range(2):
        outcomes = run("in", out="in/out")
        assert [(o.unit.folder.as_posix(), o.masks) for o in outcomes] == [
            (f"in/out/{name}", 3) for name in ("a", "c", "day 2/b", "stack")
        ]


def test_a_cameras_photos_and_videos_are_not_taken_for_frames(run):
    video("card/IMG_1.mp4")
    for name in ("IMG_2.jpg", "IMG_3.jpg"):
        Image.new("RGB", (8, 6)).save(f"card/{name}")
    assert "holds both images" in run("card")[0].error


def test_inputs_are_never_replaced(run):
    clip = video("clip.mp4")
    run(clip, out="out/clip", overlay=True, cutouts=True)
    Path("links").mkdir()
    Path("links/0.png").symlink_to("../out/clip/cutouts/00000.png")
    Path("alias").symlink_to("out/clip")
    before = files()
    for inputs, out in [
        (["out/clip/overlay.mp4"], "out/clip"),
        (["out/clip/cutouts"], "alias"),
        (["out/clip/masks/00000.png"], "out/clip"),
        (["out/clip/cutouts"], "out/clip/cutouts"),
        ([clip, "out/clip/overlay.mp4"], "out"),
        (["links"], "out/clip"),
        ([clip], clip),
    ]:
        with pytest.raises(ZvosError, match="input"):
            run(*inputs, out=out, overwrite=True)
    assert files() == before


def test_a_place_that_cannot_be_written_is_one_line(run):
    Path("file").touch()
    assert run(sequence("a"), out="file/out")[0].error.startswith("Cannot write to file/out: a file stands")
