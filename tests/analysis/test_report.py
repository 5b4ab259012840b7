import csv
import re
from base64 import b64decode

import numpy as np
import pytest
from runs import read, zvos
from scipy import stats

from zvos.analysis.page import curves
from zvos.analysis.results import bootstrap, load_results
from zvos.errors import ZvosError
from zvos.files import write_json

NASTY = "=cmd|<script>$x_1$ & 50%"


@pytest.fixture
def sweep(tmp_path):
    """The second row is better than the first by 1, 2 and 6 on the three sequences. Seeds add 0 and 2."""
    jobs = {"idle": {"label": "idle", "row": None}, "killed": {"label": "idle", "row": None}}
    write_json(tmp_path / "killed/job.json", {"status": "running"})
    for number, (label, values) in enumerate({"base": (50, 60, 70), NASTY: (51, 62, 76)}.items()):
        for seed in (0, 1):
            sequences = {
                name: {"J_mean": v + 2 * seed, "F_mean": v} for name, v in zip(["a", "b", NASTY], values, strict=True)
            }
            means = {key: np.mean([row[key] for row in sequences.values()]) for key in ("J_mean", "F_mean")}
            about = {
                "data": "davis16",
                "split": "test",
                "device": "CPU",
                "notes": [],
                "parameters": 2e6,
                "frames_per_second": 5,
            }
            write_json(tmp_path / f"{number}{seed}/scores.json", means | about | {"sequences": sequences})
            jobs[f"{number}{seed}"] = {"label": label, "row": label}
    grid = {"baseline": "base", "rows": {"base": {"published": {"J": 79.5, "F": 77.3}}, NASTY: {}}}
    write_json(tmp_path / "sweep.json", {"ablation": grid, "jobs": jobs})
    zvos(tmp_path, "report", ".")
    return tmp_path


def test_figures_known_by_construction(sweep):
    with open(sweep / "report.csv") as file:
        idle, base, better = csv.DictReader(file)
    assert (idle["seeds"], idle["J"], base["published_J"], better["published_J"]) == ("0", "", "79.5", "")
    assert [float(better[key]) for key in ("J", "J_std", "J_change", "J_low", "J_high")] == [64, 1.414, 3, 1, 6]
    text = (sweep / "report.md").read_text()
    assert "| 64.0 ± 1.4 | +3.0 [+1.0, +6.0] |" in text
    assert "- idle: not started\n- killed: unfinished" in text


def test_names_stay_text(sweep):
    assert "\n'=cmd|" in (sweep / "report.csv").read_text()
    assert r"=cmd\|\<script\>\$x_1\$ \& 50%" in (sweep / "report.md").read_text()
    assert r"=cmd$|$$<$script$>$\$x\_1\$ \& 50\%" in (sweep / "report.tex").read_text()
    assert "<script" not in (sweep / "report.html").read_text()


def test_a_run_without_a_development_split_gets_no_empty_panel(sweep):
    assert curves(load_results(sweep)) is None
    write_json(sweep / "00/job.json", {"status": "finished", "config": {"stages": {"main": {}}}})
    (log := sweep / "00/logs/main/version_0").mkdir(parents=True)
    (log / "metrics.csv").write_text("step,loss/total\n1,0.9\n2,0.5\n")
    chart = b64decode(curves(load_results(sweep)).partition(",")[2]).decode()
    assert "Loss" in chart
    assert "Development" not in chart


def test_the_interval_is_scipys():
    values = np.random.default_rng(1).normal(1, 3, 20)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap(list(values))[1:] == pytest.approx(tuple(theirs), abs=0.08)


def test_the_demo_finds_objects_and_its_page_stands_alone(demo):
    assert [read(path)["J_mean"] > 75 for path in demo.glob("runs/demo/*/scores.json")] == [True, True]
    zvos(demo, "report", "runs/demo")
    sources = re.findall(r'(?:src|href)="([^"]{0,20})', (demo / "runs/demo/report.html").read_text())
    assert len(sources) == 2 + 6 * 3  # two charts, and six frames as annotated and as each network saw them
    assert all(source.startswith("data:image/") for source in sources)


def test_a_folder_without_runs_is_an_error(tmp_path):
    with pytest.raises(ZvosError, match="holds no run"):
        zvos(tmp_path, "report", ".")
