import pickle
import shutil
from pathlib import Path

import layouts
import numpy as np
import pytest
import yaml

from zvos.data.sets import READERS, open_set
from zvos.errors import ZvosError

SPLITS = {
    "davis16": (["bear", "surf"], ["flamingo"], ["camel", "dog"]),
    "davis17": (["bear", "boxing-fisheye"], ["flamingo"], ["camel", "judo"]),
    "youtube_vos": (["003234408d", "0043f083b5"], [], []),
    "fbms": (["cars2"], [], ["camel01", "cars1", "marple7"]),
    "youtube_objects": ([], [], ["bird_0001_001", "cat_0001_001", "cat_0002_003"]),
    "segtrack": ([], [], ["bmx", "frog"]),
    "visal": ([], [], ["cow", "rider"]),
    "duts": ([f"ILSVRC2012_test_0000000{i}" for i in range(4)], [], []),
    "pack": (["bear"], ["flamingo"], ["camel"]),
    "folder": (["walk", "my dog"], ["run"], ["café [1]"]),
}


def names(data):
    return tuple([video.name for video in split] for split in (data.train, data.dev, data.test))


def assert_masks(data, truth, reduction=1):
    videos = data.train + data.dev + data.test
    assert {video.name for video in videos} == set(truth)
    for video in videos:
        masks = {Path(video.frames[i]).stem: label.read() for i, label in video.labels.items()}
        assert list(masks) == list(truth[video.name])
        for stem, mask in masks.items():
            np.testing.assert_array_equal(mask, truth[video.name][stem][::reduction, ::reduction], strict=True)


@pytest.mark.parametrize("name", READERS)
def test_each_layout_gives_its_splits_and_masks(tmp_path, name):
    root = tmp_path / "my set [é]"
    truth = layouts.WRITERS[name](root)
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        (folder / "._00001.png").write_bytes(b"macOS")
        (folder / "Thumbs.db").write_bytes(b"Windows")
    options = {"every": 1} if name == "youtube_vos" else {}
    data = pickle.loads(pickle.dumps(open_set(name, root, **options)))
    assert names(data) == SPLITS[name]
    assert_masks(data, truth, reduction=2 if name == "youtube_objects" else 1)
    for reader, place in ((name, tmp_path), ("auto", root), ("auto", tmp_path)):
        again = open_set(reader, str(place), **options)
        assert (again.name, names(again)) == (name, SPLITS[name])


@pytest.mark.parametrize("name", READERS)
def test_a_wrong_root_shows_the_layout(tmp_path, name):
    for root in (tmp_path, tmp_path / "absent"):
        with pytest.raises(ZvosError) as error:
            open_set(name, root)
        assert str(root) in str(error.value)
        assert READERS[name].layout in str(error.value)


def test_mistakes_in_the_request_name_the_remedy(tmp_path):
    layouts.davis17(tmp_path / "a", frames=1)
    layouts.segtrack(tmp_path / "b", frames=1)
    for name, options, message in (
        ("davis16", {}, "looks like davis17"),
        ("auto", {}, "several data sets"),
        ("davis", {}, "Choose one of"),
        ("davis17", {"yaer": 2016}, "Its options: year"),
        ("davis17", {"year": 2019}, "Choose 2016 or 2017"),
    ):
        with pytest.raises(ZvosError, match=message):
            open_set(name, tmp_path, **options)


@pytest.mark.parametrize("name", ["davis16", "davis17", "fbms", "folder"])
def test_lists_from_windows_read_as_clean_ones(tmp_path, name):
    truth = layouts.WRITERS[name](tmp_path)
    for path in tmp_path.rglob("*"):
        if path.suffix in (".txt", ".bmf", ".dat"):
            lines = path.read_text(encoding="utf-8").replace("/", "\\").splitlines()
            path.write_bytes(("\r\n" + "".join(f" {line}\t \r\n\r\n" for line in lines)).encode("utf-8-sig"))
    data = open_set(name, tmp_path)
    assert names(data) == SPLITS[name]
    assert_masks(data, truth)


def test_a_subset_of_davis_works_and_says_so(tmp_path):
    layouts.davis16(tmp_path)
    for tree, suffix in (("JPEGImages", "jpg"), ("Annotations", "png")):
        shutil.rmtree(tmp_path / tree / "480p/dog")
        (tmp_path / tree / f"480p/bear/00005.{suffix}").unlink()
    data = open_set("davis16", tmp_path)
    assert (names(data)[2], len(data.train[0].frames)) == (["camel"], 5)
    assert "only 1 of 2 val sequences" in data.layout
    assert data.absent == {"test": 1}


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("davis16", "JPEGImages/480p/dog/00002.jpg"),
        ("davis16", "Annotations/480p/dog/00002.png"),
        ("duts", "DUTS-TR-Mask/ILSVRC2012_test_00000001.png"),
        ("fbms", "Testset/cars1/cars1_9.jpg"),
        ("fbms", "Testset/cars1/GroundTruth/cars1_002.pgm"),
        ("fbms", "Testset/cars1/GroundTruth/cars1Def.dat"),
        ("segtrack", "GroundTruth/bmx/1/bmx_00003.png"),
        ("folder", "frames/walk/frame9.jpg"),
    ],
)
def test_a_missing_file_is_named_and_shifts_nothing(tmp_path, name, file):
    layouts.WRITERS[name](tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(ZvosError) as error:
        open_set(name, tmp_path)
    assert f"{tmp_path / file} is missing" in str(error.value)


def test_davis17_by_the_2016_split(tmp_path):
    layouts.davis17(tmp_path, frames=1)
    data = open_set("davis17", tmp_path, year=2016)
    assert names(data) == (["bear"], ["flamingo"], ["camel"])
    assert "2016 split, objects merged" in data.layout


def test_youtube_vos_thins_labels_and_keeps_frames(tmp_path):
    layouts.youtube_vos(tmp_path)
    data = open_set("youtube_vos", tmp_path / "train", hold_out=1)
    assert [(len(video.frames), list(video.labels)) for video in data.train] == [(12, [0, 10])]
    assert [(video.name, len(video.labels)) for video in data.test] == [("0043f083b5", 12)]
    with pytest.raises(ZvosError, match="every must be"):
        open_set("youtube_vos", tmp_path, every=0)
    with pytest.raises(ZvosError, match="holds no youtube_vos"):
        open_set("youtube_vos", tmp_path / "valid")


def test_fbms_keeps_unlabelled_frames_and_can_count_all_regions(tmp_path):
    layouts.fbms(tmp_path)
    marple = open_set("fbms", tmp_path / "Testset", all_regions=True).test[2]
    assert (len(marple.frames), list(marple.labels)) == (6, [0, 2, 5])
    np.testing.assert_array_equal(marple.labels[2].read(), layouts.scene("marple7", 2)[1] > 0)


@pytest.mark.parametrize("place", ["frames/youtube_masks", "youtube_masks", "far/away"])
def test_youtube_objects_masks_as_a_separate_download(tmp_path, place):
    truth = layouts.youtube_objects(tmp_path / "frames", masks=tmp_path / place)
    options = {}
    if place == "far/away":
        with pytest.raises(ZvosError, match="separate download"):
            open_set("youtube_objects", tmp_path / "frames")
        options = {"masks": str(tmp_path / place)}
    data = open_set("youtube_objects", tmp_path / "frames", **options)
    assert_masks(data, truth, reduction=2)
    assert [video.group for video in data.test] == ["bird", "cat", "cat"]


def test_a_pack_with_classes_and_sparse_labels(tmp_path):
    truth = layouts.pack(tmp_path, ("cat/0001", "dog/0001"), resolution="", labelled=(0, 3))
    data = open_set("auto", tmp_path)
    assert_masks(data, truth)
    assert (data.protocol, [video.group for video in data.test]) == ("youtube-objects", ["cat", "dog"])


def test_a_sparse_folder_pairs_by_number_and_scores_every_label(tmp_path):
    truth = layouts.folder(tmp_path, labelled=(0, 3))
    for mask in list(tmp_path.glob("masks/*/*.png")):
        mask.rename(mask.with_name(mask.name.replace("frame", "mask_00")))
    data = open_set("folder", tmp_path)
    assert_masks(data, truth)
    assert (data.protocol, list(data.test[0].labels)) == ("fbms", [0, 3])


def test_a_folder_without_lists_is_unsplit(tmp_path):
    layouts.folder(tmp_path, lists=False, frames=1)
    data = open_set("folder", tmp_path)
    assert (data.unsplit, data.train, len(data.test)) == (True, data.test, 4)
    layouts.text(tmp_path / "test.txt", ["walk"])
    assert not open_set("folder", tmp_path).unsplit


def test_a_pack_of_some_of_davis_counts_the_rest_as_absent(tmp_path):
    layouts.pack(tmp_path, frames=1)
    assert open_set("pack", tmp_path).absent == {"train": 23, "dev": 5, "test": 19}


@pytest.mark.parametrize("name", ["auto", *READERS])
def test_every_config_has_the_encoding_option(name):
    config = yaml.safe_load((Path(__file__).parents[2] / f"conf/data/{name}.yaml").read_text())
    assert config["options"]["encoding"] is None


def test_labels_that_are_open_stop_until_the_option_settles_them(tmp_path):
    truth = layouts.folder(tmp_path, frames=1)
    layouts.recode(tmp_path / "masks", np.logical_not)
    with pytest.raises(ZvosError, match=r"data\.options\.encoding=on-white"):
        open_set("auto", tmp_path)
    assert_masks(open_set("auto", tmp_path, encoding="on-white"), truth)


@pytest.mark.parametrize(("change", "state"), [(np.zeros_like, "empty"), (np.ones_like, "full")])
def test_a_split_without_an_object_is_refused(tmp_path, change, state):
    layouts.folder(tmp_path, frames=2)
    layouts.recode(tmp_path / "masks/walk", change)
    assert len(open_set("folder", tmp_path).train) == 2
    layouts.recode(tmp_path / "masks/café [1]", change)
    with pytest.raises(ZvosError, match=f"Every label in the test split of .* is {state}"):
        open_set("folder", tmp_path)


def test_listed_test_videos_never_reach_train(tmp_path):
    layouts.folder(tmp_path, lists=False, frames=1)
    layouts.text(tmp_path / "test.txt", ["walk"])
    assert names(open_set("folder", tmp_path)) == (["café [1]", "my dog", "run"], [], ["walk"])
    layouts.text(tmp_path / "test.txt", ["wlak"])
    with pytest.raises(ZvosError, match="lists 'wlak'"):
        open_set("folder", tmp_path)
    layouts.text(tmp_path / "test.txt", ["walk"])
    layouts.text(tmp_path / "train.txt", ["walk", "run"])
    with pytest.raises(ZvosError, match="walk is in both"):
        open_set("folder", tmp_path)


def test_an_empty_list_is_reported(tmp_path, caplog):
    layouts.folder(tmp_path, frames=1)
    layouts.text(tmp_path / "test.txt", [])
    assert open_set("folder", tmp_path).test == ()
    assert "test.txt lists no video" in caplog.text


def test_a_folder_for_each_split(tmp_path):
    for split, name in (("train", "a"), ("val", "b"), ("test", "c")):
        layouts.clip(name, tmp_path / split / "images" / name, tmp_path / split / "labels" / name, ["0"])
    assert names(open_set("auto", tmp_path)) == (["a"], ["b"], ["c"])


def test_the_real_davis_sample(samples):
    data = open_set("davis16", samples / "davis16-mini")
    assert names(data) == (["bear", "rollerblade", "surf"], [], ["car-shadow"])
    assert [len(video.labels) for video in data.train + data.test] == [10, 35, 55, 40]
