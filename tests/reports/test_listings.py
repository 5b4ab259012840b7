import pytest

from zvos.errors import ZvosError
from zvos.reports.listings import read_attributes, read_published


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list.yaml").write_text(text, encoding)
    return tmp_path / "list.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_published_figures_under_any_of_their_names(tmp_path, encoding):
    text = "Réseau:\r\n  davis: {J: 82.4, F_mean: 80.7%, J recall: '94.5', T: -}\r\n  FBMS: {J: 76.1}\r\n"
    (method,) = read_published(written(tmp_path, text, encoding), ["DAVIS"])
    assert method.label == "Réseau"
    assert method.published == {"DAVIS": {"J_mean": 82.4, "F_mean": 80.7, "J_recall": 94.5, "JF_mean": 81.6}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A: {DAVIS: {J: 0.824}}", "in percent"),
        ("A: {DAVIS: {MAE: 0.013}}", "in percent"),
        ("A: {DAVIS: {J: 82,4}}", "decimal point"),
        ("A: {DAVIS: {J: high}}", "not a number"),
        ("A: {DAVIS16: {J: 82}}", "the sets are DAVIS"),
        ("A: {DAVIS: {J: 82}}\nA: {DAVIS: {J: 83}}", "line 2: A comes twice"),
        ("A:\n\tDAVIS: {J: 82}", "line 2"),
        ("method,J\nA,82.4", "must be YAML of the form"),
    ],
)
def test_what_is_wrong_in_published_figures_is_named(tmp_path, text, message):
    with pytest.raises(ZvosError, match=message):
        read_published(written(tmp_path, text), ["DAVIS"])


def test_attributes_in_either_form(tmp_path):
    official = "sets: [test]\nsequences:\n- {name: 001, attributes: [OCC, FM]}\n- {name: no, attributes: [FM]}"
    for text in (official, "001: [OCC, FM]\nno: FM\nother: [BC]"):
        assert read_attributes(written(tmp_path, text), ["001", "no"]) == {"FM": ["001", "no"], "OCC": ["001"]}
    with pytest.raises(ZvosError, match="does not list the sequence dog"):
        read_attributes(written(tmp_path, official), ["dog"])
