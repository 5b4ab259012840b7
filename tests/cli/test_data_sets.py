"""Training and evaluation through the command line, on each layout as it lies on disk."""

import shutil

import layouts
import pytest
from runs import SMALL, logged, read, zvos

from zvos.checkpoint import locate, read_blueprint, read_weights
from zvos.errors import ZvosError

QUICK = [*SMALL, "trainer=cpu", "trainer.max_steps=2"]


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    for name, write in layouts.WRITERS.items():
        write(root / name)
    return root


@pytest.mark.parametrize("model", ["matnet", "rtnet"])
def test_trains_on_a_mix_and_is_evaluated_on_every_layout(tmp_path, sets, model):
    mix = [f"mix.youtube_vos.root={sets}/youtube_vos", f"mix.duts.root={sets}/duts", "data=davis16"]
    zvos(tmp_path, "train", f"model={model}", *QUICK, *mix, f"data.root={sets}/davis16", "name=job")
    names = ["davis16", "davis17", "fbms", "youtube_objects", "segtrack", "pack", "folder"]
    roots = "data.root=" + ",".join(str(sets / name) for name in names)
    zvos(tmp_path, "evaluate", "-m", "checkpoint=runs/job", roots, "save_masks=true", "hydra.sweep.dir=all")
    for number, name in enumerate(names):
        scores = read(tmp_path / f"all/{number}-auto/scores.json")
        assert (scores["data"], "classes" in scores) == (name, name == "youtube_objects")
        zvos(tmp_path, "score", f"all/{number}-auto/masks", sets / name, "--json", "again.json")
        assert read(tmp_path / "again.json")["JF_mean"] == pytest.approx(scores["JF_mean"], abs=1e-3)
    held_out = ["data=youtube_vos", f"data.root={sets}/youtube_vos", "data.options.hold_out=1"]
    zvos(tmp_path, "evaluate", "checkpoint=runs/job", *held_out, "hydra.run.dir=vos")
    assert len(read(tmp_path / "vos/scores.json")["sequences"]) == 1


def test_one_sweep_scores_all_three_benchmarks(tmp_path, checkpoints):
    for name in ("davis16", "fbms", "youtube_objects"):
        layouts.WRITERS[name](tmp_path / "data" / name)
    sweep = ["-m", "data=davis16,fbms,youtube_objects", "data.root=data", "hydra.sweep.dir=all", "temporal=true"]
    zvos(tmp_path, "evaluate", f"checkpoint='{checkpoints['scout']}'", *sweep)
    found = [read(path) for path in sorted(tmp_path.glob("all/*/scores.json"))]
    assert [scores["protocol"] for scores in found] == ["davis16", "fbms", "youtube-objects"]
    assert all("T_mean" in scores for scores in found)


def test_precomputed_flow(tmp_path, sets, capsys):
    pack = ["data=pack", f"data.root={sets}/pack"]
    zvos(tmp_path, "train", *QUICK, *pack, "flow=files", "flow.method=pwc", "name=job")
    assert read(tmp_path / "runs/job/scores.json")["notes"] == []
    zvos(tmp_path, "evaluate", "checkpoint=runs/job", *pack, "flow=dis", "hydra.run.dir=other")
    (note,) = read(tmp_path / "other/scores.json")["notes"]
    assert "kind=dis" in note
    assert "method=pwc" in note
    assert note in capsys.readouterr().out
    with pytest.raises(ZvosError, match=r"flow\.backward=DIR"):
        zvos(tmp_path, "train", "model=rtnet", *QUICK, *pack, "flow=files", "name=both")
    assert not (tmp_path / "runs/both").exists()


def test_a_subset_without_development_sequences_says_so(tmp_path):
    layouts.davis16(tmp_path / "DAVIS", train=("bear",))
    zvos(tmp_path, "train", "experiment=matnet_cpu", *QUICK, "data.root=DAVIS", "name=job")
    log = (tmp_path / "runs/job/job.log").read_text()
    assert "no development sequences" in log
    assert "Without mix.duts.root" in log
    assert read(tmp_path / "runs/job/scores.json")["sequences"].keys() == {"camel", "dog"}


def test_data_flow_fills_the_cache_that_training_reads(tmp_path, sets, monkeypatch):
    monkeypatch.setenv("ZVOS_CACHE", str(tmp_path / "cache"))
    zvos(tmp_path, "data", "flow", sets / "davis16")
    filled = set(tmp_path.rglob("*.npy"))
    assert len(filled) == 5 * 5 * 2
    zvos(tmp_path, "train", "model=rtnet", *QUICK, f"data.root={sets}/davis16")
    assert set(tmp_path.rglob("*.npy")) == filled


def test_crf_shows_the_raw_score_too(tmp_path, checkpoints, capsys):
    pytest.importorskip("pydensecrf")
    job = ["evaluate", f"checkpoint='{checkpoints['matnet']}'", "data=generated", "data.options.test=2"]
    for name, switches in {"plain": [], "crf": ["refine=crf"], "flip": ["flip=true"]}.items():
        zvos(tmp_path, *job, *switches, f"hydra.run.dir={name}")
    plain, crf, flip = (read(tmp_path / name / "scores.json") for name in ("plain", "crf", "flip"))
    assert crf["raw"]["J_mean"] == plain["J_mean"] != crf["J_mean"]
    assert 0 < abs(flip["J_mean"] - plain["J_mean"]) < 10
    assert f"Without crf: J {plain['J_mean']:.1f}" in capsys.readouterr().out


@pytest.mark.parametrize("experiment", ["fast", "balanced"])
def test_the_shipped_models_recipes_build_their_networks_and_take_steps(tmp_path, sets, experiment):
    small = ["inputs.height=64", "inputs.width=96", "train.batch_size=1", "trainer.max_steps=1", "score_on=null"]
    data = [f"data.root={sets}/davis16", f"mix.duts.root={sets}/duts", "+trainer.limit_val_batches=0"]
    zvos(tmp_path, "train", f"experiment={experiment}", *data, *small, "backbone.pretrained=false", "name=job")
    ours, shipped = read_weights(tmp_path / "runs/job/model.ckpt"), read_weights(locate(experiment))
    assert {key: value.shape for key, value in ours.items()} == {key: value.shape for key, value in shipped.items()}
    assert bool(logged(tmp_path / "runs/job", "loss/distill", "all_videos")) == (experiment == "fast")


@pytest.mark.parametrize(
    ("experiment", "model", "streams"),
    [
        ("balanced_whole", None, []),
        ("matnet_dino", "matnet", ["streams"]),
        ("matnet_grid", "matnet", []),
        ("rtnet_grid", "rtnet", ["appearance", "motion"]),
    ],
)
def test_the_recipes_with_dino_take_steps_and_build_the_shipped_networks(tmp_path, sets, experiment, model, streams):
    sizes = ["inputs.height=64", "inputs.width=96", "train.batch_size=2", "model.patches=[3,5]"]
    small = [prefix + size for prefix in ["", *(f"stages.{stage}." for stage in streams)] for size in sizes]
    data = [f"data.root={sets}/davis16", f"mix.duts.root={sets}/duts", "trainer.max_steps=1", "score_on=null"]
    zvos(tmp_path, "train", f"experiment={experiment}", *data, *small, "backbone.pretrained=false", "name=job")
    network = read_blueprint(tmp_path / "runs/job/model.ckpt").network
    assert network["patches"] == [3, 5]
    if model:
        unchanged = {"patches": None, "backbone": None}
        assert network | unchanged == read_blueprint(locate(model)).network | unchanged


@pytest.mark.parametrize(("experiment", "size"), [("matnet", (473, 473)), ("rtnet", (384, 672))])
def test_the_papers_full_size_recipes_take_steps(tmp_path, experiment, size):
    layouts.davis16(tmp_path / "DAVIS")
    one = [
        "train.batch_size=1",
        *(f"stages.{s}.train.batch_size=1" for s in ("appearance", "motion") if experiment == "rtnet"),
    ]
    recipe = [f"experiment={experiment}", "backbone.pretrained=false", "flow=dis", "trainer.max_steps=1", *one]
    zvos(tmp_path, "train", *recipe, "data.root=DAVIS", "score_on=null", "name=job")
    assert read(tmp_path / "runs/job/job.json")["status"] == "finished"
    assert read_blueprint(tmp_path / "runs/job/model.ckpt").inputs.size == size
    shutil.rmtree(tmp_path / "runs")  # half a gigabyte
