import csv
import io
import json
import re
import sys
from base64 import b64decode

import layouts
import numpy as np
import pytest
from runs import read, zvos

from zvos.analysis.page import curves
from zvos.analysis.results import load_results
from zvos.errors import ZvosError
from zvos.files import write_json

NASTY = "=cmd|<script>$x_1$ & 50%"
MADE = {"code": {"networks.py": "1"}, "data": {"labels": "1"}}


def job(folder, values=(50, 60, 70), seed=0, config=None, scores=None, **record):
    """A finished job, whose J on each of three sequences is its value plus twice its seed."""
    names = ["a", "b", NASTY]
    rows = {n: {"J_mean": v + 2 * seed, "F_mean": v, "JF_mean": v + seed} for n, v in zip(names, values, strict=False)}
    means = {key: np.mean([row[key] for row in rows.values()]) for key in rows["a"]}
    about = {"data": "davis16", "split": "test", "notes": [], "parameters": 2e6, "sequences": rows}
    write_json(folder / "scores.json", means | about | (scores or {}))
    config = {"seed": seed, "name": folder.name, "optimizer": {"lr": 0.001}, "stages": {"main": {}}} | (config or {})
    write_json(folder / "job.json", {"status": "finished", "config": config, "provenance": MADE} | record)


def plan(folder, labels, grid=None):
    write_json(
        folder / "sweep.json", {"ablation": grid, "jobs": {n: {"label": x, "row": x} for n, x in labels.items()}}
    )


def table(folder):
    with open(folder / "report.csv", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The second row is better than the first by 1, 2 and 6 on the three sequences. Seeds add 0 and 2."""
    folder, labels = tmp_path_factory.mktemp("sweep"), {"idle": "idle", "killed": "idle", "stopped": "idle"}
    write_json(folder / "killed/job.json", {"status": "running"})
    write_json(folder / "stopped/job.json", {"status": "stopped"})
    for number, (label, values) in enumerate({"base": (50, 60, 70), NASTY: (51, 62, 76)}.items()):
        for seed in (0, 1):
            job(folder / f"{number}{seed}", values, seed, {"model": {"_target_": "absent.Mine", "width": number}})
            labels[f"{number}{seed}"] = label
    plan(folder, labels, {"baseline": "base", "rows": {"base": {"published": {"J": 79.5, "F": 77.3}}, NASTY: {}}})
    zvos(folder, "report", ".")
    return folder


def test_figures_known_by_construction(sweep):
    idle, base, better = table(sweep)
    assert (idle["seeds"], idle["J"], base["published_J"], better["published_J"]) == ("0", "", "79.5", "")
    assert [float(better[key]) for key in ("J", "J_std", "J_change")] == [64, 1.414, 3]
    assert float(better["J_low"]) < float(better["F_low"]) < 1  # only J varies with the seed
    text = (sweep / "report.md").read_text("utf-8")
    assert "| 64.0 ± 1.4 | +3.0 [" in text
    assert "- idle: not started\n- killed: unfinished\n- stopped: stopped" in text
    assert re.findall(r'"row">(\w+\.\w+)</th>', (sweep / "report.html").read_text("utf-8")) == ["model.width"]


def test_names_stay_text(sweep):
    assert "\n'=cmd|" in (sweep / "report.csv").read_text("utf-8")
    assert r"=cmd\|\<script\>\$x_1\$ \& 50%" in (sweep / "report.md").read_text("utf-8")
    assert r"=cmd$|$$<$script$>$\$x\_1\$ \& 50\%" in (sweep / "report.tex").read_text("utf-8")
    assert "<script>" not in (sweep / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("unlike", "words"),
    [
        ({"config": {"optimizer": {"lr": 0.01}}}, "optimizer.lr=0.01"),
        ({"provenance": MADE | {"code": {"networks.py": "2"}}}, "code="),
        ({"provenance": MADE | {"data": {"labels": "2"}}}, "data="),
        ({"provenance": None}, "code=null"),
        ({"scores": {"split": "dev"}}, "scored on=davis16 dev"),
        ({"values": (50, 60)}, "scored on=davis16 test (2)"),
    ],
)
def test_unlike_jobs_never_share_a_row(tmp_path, unlike, words):
    for seed in range(3):
        job(tmp_path / str(seed), seed=seed, **unlike if seed == 2 else {})
    plan(tmp_path, dict.fromkeys("012", "net"))
    results = load_results(tmp_path)
    assert [len(row.jobs) for row in results.finished] == [2, 1]
    assert words in results.finished[1].label
    paired = results.change(results.finished[1], results.benchmarks[-1], "J_mean")
    assert (paired is None) == words.startswith("scored on")


def test_marks_stand_wherever_the_score_does(tmp_path):
    job(tmp_path / "leaky", scores={"marks": ["trained on 3 of these 3 videos"], "before": {"JF_mean": 12.3}})
    job(tmp_path / "changed", accepted_changes=["the labels"])
    job(tmp_path / "old", config={"train": {"use_dev": True}}, scores={"split": "dev"}, provenance=None)
    zvos(tmp_path, "report", ".")
    marks = [
        "accepted changes: the labels",
        "trained on 3 of these 3 videos",
        "provenance unknown; trained on these videos",
    ]
    assert [line["marks"] for line in table(tmp_path)] == marks
    for suffix in ("md", "tex", "html"):
        text = (tmp_path / f"report.{suffix}").read_text("utf-8")
        assert all(part in text for mark in marks for part in mark.split("; "))
    assert re.search(r"\| leaky ‡ \|.* 12\.3 \|.*‡ trained on 3", (tmp_path / "report.md").read_text("utf-8"), re.S)


def test_one_sequence_gives_no_interval(tmp_path):
    job(tmp_path / "a", (50,))
    job(tmp_path / "b", (44.2,))
    zvos(tmp_path, "report", ".")
    assert "| 44.2 | -5.8 |" in (tmp_path / "report.md").read_text("utf-8")


def test_files_of_score_are_rows_and_print_in_any_locale(tmp_path, monkeypatch):
    layouts.predictions(tmp_path / "masks", layouts.davis16(tmp_path / "DAVIS", frames=3))
    zvos(tmp_path, "score", "masks", "DAVIS", "--json", "all/scores.json")
    scores = read(tmp_path / "all/scores.json")
    earlier = {key: scores[key] for key in scores.keys() - {"data", "split", "marks", "per_frame"}}  # as 0.1 wrote it
    write_json(tmp_path / "all/旧.json", earlier)
    (tmp_path / "all/notes.json").write_text(json.dumps(["not scores"]))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    zvos(tmp_path, "report", "all")
    assert [(line["row"], line["J"]) for line in table(tmp_path / "all")] == [("scores", "100.0"), ("旧", "100.0")]
    assert "| 旧 |" in printed.getvalue().decode()


def test_each_loss_has_axes_and_what_was_not_logged_has_none(tmp_path):
    job(tmp_path)
    assert curves(load_results(tmp_path)) is None
    (log := tmp_path / "logs/main/version_0").mkdir(parents=True)
    (log / "metrics.csv").write_text("step,loss/total,loss/edge,dev/JF\n1,0.9,0,\n2,0.5,0.1,\n3")
    chart = b64decode(curves(load_results(tmp_path)).partition(",")[2]).decode()
    assert re.findall(r">(Loss[^<]*|Development[^<]*)<", chart) == ["Loss: total", "Loss: edge"]


def test_the_demo_finds_objects_and_its_page_stands_alone(demo):
    assert [read(path)["J_mean"] > 75 for path in demo.glob("runs/demo/*/scores.json")] == [True, True]
    zvos(demo, "report", "runs/demo", "--attention")
    sources = re.findall(r'(?:src|href)="([^"]{0,20})', (demo / "runs/demo/report.html").read_text("utf-8"))
    assert len(sources) == 2 + 6 * 4  # two charts, and six frames plain, as annotated and as each network saw them
    assert all(source.startswith("data:image/") for source in sources)
    assert all(float(line["gflops"]) > 0 for line in table(demo / "runs/demo"))
    assert re.search(r"## Attention.*\| model=rtnet \|[ |]*\d", (demo / "runs/demo/report.md").read_text("utf-8"), re.S)


def test_a_folder_without_runs_is_an_error(tmp_path):
    with pytest.raises(ZvosError, match="holds no run"):
        zvos(tmp_path, "report", ".")
