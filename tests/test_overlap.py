import pytest

from zvos.checkpoint import locate, read_blueprint
from zvos.overlap import trained_videos
from zvos.structures import DataSet, Video


@pytest.mark.parametrize(("name", "trained"), [("davis17", ["boat"]), ("pack", ["boat"]), ("visal", []), ("fbms", [])])
def test_a_name_that_another_set_shares_with_davis_is_no_sign_of_training(name, trained):
    videos = tuple(Video(video, (f"{video}/0.jpg",), {}) for video in ("boat", "camel"))
    assert trained_videos(read_blueprint(locate("fast")), DataSet(name, "", test=videos), "test") == trained
