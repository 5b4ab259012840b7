"""The real client, offline, with the records that it wrote read back."""

import json

import pytest
import wandb
from runs import TINY, zvos
from wandb.proto.wandb_internal_pb2 import Record
from wandb_workspaces.workspaces import internal

from zvos.errors import ZvosError
from zvos.tasks.task import Task
from zvos.tracking.dashboard import TOGGLES, workspace

LOGGER = ["logger=wandb", "logger.offline=true"]


def records(folder):
    """The file is a LevelDB log: blocks of 32 KiB, holding chunks with a 7-byte header, after one of its own."""
    (path,) = folder.rglob("*.wandb")
    data, position, found, pending = path.read_bytes(), 7, [], b""
    while position + 7 <= len(data):
        if (room := -position % 32768) in range(1, 7):
            position += room
        length, kind = int.from_bytes(data[position + 4 : position + 6], "little"), data[position + 6]
        pending, position = pending + data[position + 7 : position + 7 + length], position + 7 + length
        if kind in (1, 4):
            found.append(Record.FromString(pending))
            pending = b""
    return lambda kind: [getattr(record, kind) for record in found if record.HasField(kind)]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wandb")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_DATA_DIR", str(folder))
        zvos(folder, "train", "-m", *TINY, *LOGGER, "logger.checkpoints=true", "model=matnet,rtnet", "name=sweep")
    return {model: folder / f"runs/sweep/model={model},seed=0" for model in ("matnet", "rtnet")}


def test_a_run_for_each_job(logged):
    toggles = set()
    for model, folder in logged.items():
        of = records(folder)
        (run,), scores = of("run"), json.loads((folder / "scores.json").read_text())
        assert (run.run_group, run.display_name, values(run.config.update)["model"]) == ("sweep", folder.name, model)
        toggles |= values(run.config.update).keys()
        history = {key: value for row in of("history") for key, value in values(row.item).items()}
        own = {"loss/boundary", "boundaries"} if model == "matnet" else {"loss/ssim", "motion/loss/total"}
        wanted = {"loss/total", "dev/J", "dev/F", "frames_per_second", "sequences", "masks", "attention", *own}
        assert wanted <= {key.split(".")[0] for key in history}
        with_masks = [row for row in of("history") if "masks" in {key.split(".")[0] for key in values(row.item)}]
        assert len(with_masks) == 2  # after the epoch, and at the end
        assert {k: v for row in of("summary") for k, v in values(row.update).items()}["J_mean"] == scores["J_mean"]
        table = json.loads(next(folder.rglob("sequences*.table.json")).read_text())
        assert {row[0]: row[1] for row in table["data"]} == {k: v["J_mean"] for k, v in scores["sequences"].items()}
        assert [artifact.type for artifact in of("artifact")].count("model") == 1
        assert [end.exit_code for end in of("exit")] == [0]
    assert set(TOGGLES) <= toggles  # the dashboard's axes


def test_a_failed_job_ends_its_run(tmp_path, monkeypatch):
    def broken(*_):
        raise ZvosError("broken")

    init, calls = wandb.init, []
    monkeypatch.setattr(wandb, "init", lambda **settings: calls.append(settings) or init(**settings))
    monkeypatch.setattr(Task, "forward", broken)
    with pytest.raises(ZvosError):
        zvos(tmp_path, "train", *TINY, *LOGGER)
    assert [end.exit_code for end in records(tmp_path)("exit")] == [1]
    assert [call["resume"] for call in calls] == ["allow"]  # or syncing a restart would replace the run's history


def test_the_dashboard_is_a_valid_view():
    spec = workspace("team", "zvos")._to_model().spec.model_dump_json(by_alias=True, exclude_none=True)
    sections = internal.WorkspaceViewspec.model_validate_json(spec).section.panel_bank_config.sections
    filled = {section.name: len(section.panels) for section in sections if section.panels}
    assert filled == {"Ablation": 2, "Training": 4, "Sequences": 2, "Attention": 2}
