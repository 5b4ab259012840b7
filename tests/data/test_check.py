import layouts
import numpy as np

from zvos.data.check import check_videos
from zvos.data.sets import open_set


def test_each_bad_file_is_named_once(tmp_path):
    layouts.davis16(tmp_path)
    frames, masks = tmp_path / "JPEGImages/480p", tmp_path / "Annotations/480p"
    bad = [frames / "camel/00000.jpg", frames / "camel/00002.jpg", masks / "dog/00001.png", masks / "dog/00003.png"]
    layouts.save(bad[0], np.zeros((32, 48, 3), np.uint8))
    layouts.save(masks / "camel/00000.png", np.zeros((32, 48), bool))
    bad[1].write_bytes(bad[1].read_bytes()[:900])
    bad[2].write_bytes(b"")
    layouts.save(bad[3], np.zeros((32, 48), bool))
    faults = [fault for found in check_videos(open_set("davis16", tmp_path).test) for fault in found.faults]
    assert [sum(str(path) in fault for fault in faults) for path in bad] == [1, 1, 1, 1]
    assert len(faults) == 4


def test_smaller_masks_pass_only_where_they_are_expected(tmp_path):
    layouts.youtube_objects(tmp_path)
    videos = open_set("youtube_objects", tmp_path).test
    assert [found.faults for found in check_videos(videos, reduced_masks=True)] == [[], [], []]
    assert [len(found.faults) for found in check_videos(videos)] == [2, 2, 2]
