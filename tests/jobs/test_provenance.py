"""No result of other code or other data is reused or pooled in silence."""

import csv
import shutil
import subprocess

import layouts
import pytest
from runs import SCENES, SMALL, logged, read, same_weights, train_mine, zvos

from zvos.checkpoint import locate, read_blueprint, read_weights
from zvos.errors import ZvosError
from zvos.images import read_mask, write_png
from zvos.jobs import training
from zvos.tasks.evaluation import evaluate

SET = ["data.root=set", "name=job"]


def relabel(project):
    path = next(project.glob("set/masks/walk/*.png"))
    write_png(path, read_mask(path)[::-1])


def move_to_test(project):
    layouts.text(project / "set/train.txt", ["my dog"])
    layouts.text(project / "set/test.txt", ["café [1]", "walk"])


def redraw(project):
    first, second, *_ = sorted(project.glob("set/frames/walk/*"))
    shutil.copy(first, second)


def edit(path):
    path.write_text(path.read_text() + "\nEDITED = True\n")


def seeds(project):
    zvos(project, "report", "runs/job", "--no-cost")
    with open(project / "runs/job/report.csv") as file:
        return sorted(row["seeds"] for row in csv.DictReader(file))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (relabel, "the labels of data"),
        (move_to_test, "the splits of data"),
        (redraw, "the frames of data"),
        (lambda project: edit(project / "mine.py"), "the code of mine"),
        (lambda project: edit(project / "helper.py"), "the code of helper"),
    ],
)
def test_finished_work_is_not_reused_after_a_change(project, change, named):
    layouts.folder(project / "set")
    (project / "helper.py").touch()
    (project / "mine.py").write_text((project / "mine.py").read_text() + "\ndef later():\n    import helper\n")
    train_mine(project, *SET)
    model, record = project / "runs/job/model.ckpt", project / "runs/job/job.json"
    written = model.stat().st_mtime_ns
    change(project)
    with pytest.raises(ZvosError, match=f"a change to {named}\\. .*name=.*accept_changes=true"):
        train_mine(project, *SET)
    train_mine(project, *SET, "accept_changes=true")
    train_mine(project, *SET)
    assert (model.stat().st_mtime_ns, read(record)["accepted_changes"]) == (written, [named])


def test_moving_the_data_changes_nothing_and_git_is_recorded(project):
    layouts.folder(project / "set")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", project]
    for arguments in (["init"], ["add", "mine.py"], ["commit", "-m", "first"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    edit(project / "mine.py")
    train_mine(project, *SET)
    shutil.copytree(project / "set", project / "copy", copy_function=shutil.copyfile)
    train_mine(project, "data.root=copy", "name=job")
    assert "Already finished" in (project / "runs/job/job.log").read_text()
    state = read(project / "runs/job/job.json")["git"][0][str(project)]
    assert state["commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert "+EDITED = True" in state["diff"]


def test_a_seed_of_edited_code_joins_only_when_accepted(project):
    train_mine(project, "-m", *SCENES, "name=job", "seed=0,1")
    edit(project / "mine.py")
    with pytest.raises(ZvosError, match="the code of mine"):
        train_mine(project, "-m", *SCENES, "name=job", "seed=2")
    train_mine(project, "-m", *SCENES, "name=job", "seed=2", "accept_changes=true")
    assert seeds(project) == ["3"]
    assert "the code of mine" in (project / "runs/job/report.md").read_text()
    train_mine(project, "-m", *SCENES, "name=job", "seed=3", "optimizer.lr=0.01")
    assert seeds(project) == ["1", "3"]


def test_a_shared_stage_is_trained_again_for_corrected_labels(project):
    layouts.folder(project / "set")
    stages = ["+stages={first:{share:true},second:{}}", "data.root=set"]
    for name in "ab":
        train_mine(project, *stages, f"name={name}")
    relabel(project)
    train_mine(project, *stages, "name=c")
    assert [(project / f"runs/{name}/logs/first").exists() for name in "abc"] == [True, False, True]
    assert same_weights(project / "runs/a/model.ckpt", project / "runs/b/model.ckpt")


def test_more_epochs_go_on_from_a_finished_run(project):
    train_mine(project, *SCENES, "name=job")
    job = project / "runs/job"
    shutil.copy(job / "model.ckpt", project / "earlier.ckpt")
    for _ in range(2):
        train_mine(project, *SCENES, "name=job", "train.epochs=3")
    assert list(logged(job, "loss/total")) == [2, 4, 6]
    assert same_weights(project / "earlier.ckpt", job / "checkpoints/main.ckpt")
    assert not same_weights(project / "earlier.ckpt", job / "model.ckpt")
    with pytest.raises(ZvosError, match=r"other settings \(train\.epochs\)"):
        train_mine(project, *SCENES, "name=job", "train.epochs=1")


def test_a_folder_without_lists_is_never_scored_on_its_training_videos_unmarked(project, capsys):
    layouts.folder(project / "set", lists=False)
    train_mine(project, *SET)
    scores = read(project / "runs/job/scores.json")
    assert (len(scores["sequences"]), scores["marks"]) == (1, [])
    for kind in ("frames", "masks"):
        for folder in list((project / "set" / kind).iterdir()):
            folder.rename(folder.with_name(f"renamed {folder.name}"))
    zvos(project, "evaluate", "checkpoint=runs/job", "trust_code=true", "data.root=set", "hydra.run.dir=all")
    assert read(project / "all/scores.json")["marks"] == ["trained on 3 of these 4 videos"]
    assert "trained on 3 of these 4 videos" in capsys.readouterr().out


def test_scores_on_the_development_split_after_training_on_it_are_marked(project):
    train_mine(project, *SCENES, "name=job", "train.use_dev=true", "score_on=dev")
    assert read(project / "runs/job/scores.json")["marks"] == ["trained on 1 of these 1 videos"]


def test_fine_tuning_starts_from_the_shipped_model_and_shows_both_scores(tmp_path, capsys):
    layouts.davis16(tmp_path / "DAVIS")
    small = [argument for argument in SMALL if not argument.startswith("backbone")]
    tune = ["init=fast", "data.root=DAVIS", *small, "trainer.max_steps=1", "optimizer.lr=1e-9", "score_on=dev"]
    zvos(tmp_path, "train", *tune, "name=job")
    before, after = read_weights(locate("fast")), read_weights(tmp_path / "runs/job/model.ckpt")
    assert max(float((after[key] - value).abs().max()) for key, value in before.items()) < 1e-6  # BatchNorm's too
    inputs = read_blueprint(tmp_path / "runs/job/model.ckpt").inputs
    assert (inputs.size, inputs.group, inputs.smoothing) == ((64, 96), 4, 0.8)
    assert read(tmp_path / "runs/job/scores.json")["marks"] == ["trained on 1 of these 1 videos"]  # by `fast`
    assert "Before training: J" in capsys.readouterr().out


def test_a_sweep_scores_its_start_once_and_again_on_other_videos(project, monkeypatch):
    train_mine(project, *SCENES, "name=start", "score_on=null")
    scored = []
    monkeypatch.setattr(training, "evaluate", lambda *a, **k: scored.append(str(a[1])) or evaluate(*a, **k))
    tune = ["init=runs/start", "trust_code=true", *SCENES, "trainer.max_steps=1", "trainer=cpu"]
    zvos(project, "train", "-m", *tune, "seed=0,1", "score_on=test,dev", "name=grid")
    assert sum(path.endswith("start") for path in scored) == 2
    for scores in map(read, jobs := list(project.glob("runs/grid/*/scores.json"))):
        assert scores["before"]["sequences"].keys() == scores["sequences"].keys()
    assert len(jobs) == 4
