import csv

import pytest
from omegaconf import OmegaConf
from runs import TINY, process, read, same_weights, zvos

from zvos.checkpoint import read_blueprint, read_weights
from zvos.cli.hydra_app import Command, plain
from zvos.errors import ZvosError
from zvos.files import CONF
from zvos.tasks.task import Task

QUICK = [*TINY, "trainer.max_steps=1", "train.dev_every=4"]


@pytest.mark.parametrize("grid", sorted(path.stem for path in (CONF / "ablation").glob("*.yaml")))
def test_every_grid_runs_and_is_reported(tmp_path, grid):
    other = ["ablation.other_backbone=resnet18"] * (grid == "mat_components")
    zvos(tmp_path, "train", "-m", f"ablation={grid}", *QUICK, *other, "name=grid")
    zvos(tmp_path, "report", "runs/grid", "--no-cost")
    rows = OmegaConf.load(CONF / f"ablation/{grid}.yaml").ablation.rows
    with open(tmp_path / "runs/grid/report.csv") as file:
        table = list(csv.DictReader(file))
    assert [(line["row"], float(line["published_J"]), line["seeds"]) for line in table] == [
        (name, row.published.J, "1") for name, row in rows.items()
    ]
    for name, row in rows.items():
        folder = tmp_path / f"runs/grid/{name},seed=0"
        assert (folder / ".hydra/config.yaml").exists()
        stored = read_blueprint(folder / "model.ckpt").config
        for key, value in row.set.items_ex(resolve=False):
            section, toggle = key.split(".")
            assert stored[section][toggle] == ("resnet18.a1_in1k" if section == "backbone" else value)
    if grid.startswith("rt_"):
        assert len(list((tmp_path / "runs/streams").glob("*.ckpt"))) == 2
        assert len(list((tmp_path / "runs/grid").glob("*/logs/appearance"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ablation=mat_layers"], "add -m"),
        (["-m", "ablation=mat_layers", "model.mat_layers=3"], "sweeps model.mat_layers"),
        (["-m", "ablation=mat_layers", "++model.mat_layers=1,3"], "sweeps model.mat_layers"),
        (["-m", "ablation=mat_layers", "row=L0,L2"], "no row 'L2'"),
        (["-m", "ablation=mat_layers", "model=rtnet"], "does not have"),
        (["-m", "model.mat_layer=0,1"], "mat_layer"),
        (["-m", "model.mat_layers=1,-1"], "0 or more"),
        (["-m", "model=rtnet", "model.branches=SM,SX"], "SX"),
        (["train.freeze=true"], "there is none"),
        (["-m", "seed=0,0"], "share the folder"),
        (["-m", "seed=range(100000)"], "at most"),
        (["model.mat_layers=0,1"], "add -m"),
        (["+model.colour=red"], "colour"),
        (["optimizer.name=adam"], "adamw or sgd"),
        (["+trainer.max_step=3"], "max_step"),
        (["train.epochs=0"], "train.epochs=0: .*greater than 0"),
        (["data.rooot=DAVIS"], "Did you mean data.root"),
        (["+data.rooot=DAVIS"], "Did you mean root"),
        (["+checkpoint=fast"], "Did you mean init"),
        (["+augment.rotat=3"], "Did you mean rotate"),
        (["+stages.main.train.epoch=3"], "stages.main.train.epoch. Did you mean epochs"),
        (["+optimizer.lr_scale.apperance=0.1"], "Did you mean appearance"),
        (["+optimizer.momentum=0.1"], "no setting optimizer.momentum"),
        (["+loss.boundry=2"], "Did you mean boundary"),
        (["+logger.ofline=true"], "no setting logger.ofline"),
        (["+flow.sise=100"], "Did you mean size"),
        (["train.only=dust"], "Did you mean duts"),
        (["+trainer.strategy=dpp"], "dpp"),
        (["trainer.precision=bf16-true"], "weights stay in fp32"),
        (["+stages.main.train.epochs=1", "train.epochs=9"], "Every stage sets train.epochs itself"),
        (["hydra/launcher=slurm"], "add -m"),
        (["-m", "hydra/launcher=slurm", "trainer.devices=1,2"], "one request"),
        (["search=optuna"], "add -m"),
        (["experiment=finetune"], "give init="),
        (["init=fast", "model=rtnet"], "less than a tenth"),
        (["backbone.name=maxvit_pico_rw_256"], "takes only some sizes"),
    ],
)
def test_mistakes_fail_before_any_job_trains(tmp_path, arguments, message):
    with pytest.raises(ZvosError, match=message):
        zvos(tmp_path, "train", *TINY, *arguments)
    assert not (tmp_path / "runs").exists()


def test_a_failed_job_loses_no_other_and_only_it_runs_again(tmp_path, monkeypatch):
    sweep, forward = ["train", "-m", *QUICK, "model.width=8", "model.mat_layers=0,1,2"], Task.forward

    def flaky(self, *arguments):
        if self.hparams.mat_layers == 1:
            raise ZvosError("<b>out of luck</b>")
        return forward(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(ZvosError, match="out of luck"):
        patch.setattr(Task, "forward", flaky)
        zvos(tmp_path, *sweep)
    (folder,) = (tmp_path / "runs").iterdir()
    written = {path: path.stat().st_mtime_ns for path in folder.glob("*/model.ckpt")}
    assert len(written) == 2
    zvos(tmp_path, "report", folder, "--no-cost")
    assert "model.mat_layers=1,seed=0</b>: failed: &lt;b&gt;out of luck" in (folder / "report.html").read_text()
    zvos(tmp_path, *sweep, "seed=0,1")
    assert [read(path)["status"] for path in folder.glob("*/job.json")] == ["finished"] * 6
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())
    assert not same_weights(*folder.glob("model.mat_layers=0,*/model.ckpt"))


def test_a_folder_never_mixes_two_configs(tmp_path):
    zvos(tmp_path, "train", *QUICK, "name=job")
    with pytest.raises(ZvosError, match="other settings"):
        zvos(tmp_path, "train", *QUICK, "name=job", "model.ssa=false")
    assert OmegaConf.load(tmp_path / "runs/job/.hydra/config.yaml").model.ssa


def test_stages_freeze_the_streams_and_can_be_reused(tmp_path, capsys):
    zvos(tmp_path, "train", *QUICK, "model=rtnet", "name=first")
    stages = tmp_path / "runs/first/checkpoints"
    links, final = read_weights(stages / "links.ckpt"), read_weights(stages.parent / "model.ckpt")
    for stream in ("appearance", "motion"):
        trained = read_weights(stages / f"{stream}.ckpt")
        assert all(links[key].equal(value) for key, value in trained.items())  # BatchNorm's statistics included
        assert not all(final[key].equal(value) for key, value in trained.items())
        zvos(tmp_path, "evaluate", f"checkpoint={stages}/{stream}.ckpt", *TINY[:2], f"hydra.run.dir={stream}")
        assert read(tmp_path / stream / "scores.json")["frames"] == 6
    zvos(tmp_path, "train", *QUICK, "model=rtnet", "seed=1", "name=second", f"stages.motion.reuse={stages}/motion.ckpt")
    assert same_weights(stages / "motion.ckpt", tmp_path / "runs/second/checkpoints/motion.ckpt")
    with pytest.raises(ZvosError, match="not a checkpoint of that stage"):
        zvos(tmp_path, "train", *QUICK, "model=rtnet", f"stages.appearance.reuse={stages}/motion.ckpt")
    assert "The stage motion has its own train.batch_size=4" in capsys.readouterr().out


def test_a_users_own_grid_through_submitit(tmp_path):
    (tmp_path / "mine/ablation").mkdir(parents=True)
    rows = {"wide": {"set": {"model.width": 32}}, "narrow": {"set": {"model.width": 16}}}
    grid = OmegaConf.to_yaml({"ablation": {"name": "width", "rows": rows}})
    (tmp_path / "mine/ablation/width.yaml").write_text(f"# @package _global_\n{grid}")
    arguments = ["ablation=width", "-m", "--config-dir", "mine", *QUICK, "hydra/launcher=submitit_local", "name=grid"]
    result = process(tmp_path, "train", *arguments)
    assert result.returncode == 0, result.stderr
    assert len(list((tmp_path / "runs/grid/.submitit").glob("*/*_result.pkl"))) == 2
    assert read_blueprint(tmp_path / "runs/grid/narrow,seed=0/model.ckpt").network["width"] == 16


def test_the_slurm_launcher_follows_the_trainer():
    settings = (
        Command("train", []).compose(["hydra/launcher=slurm", "trainer=multinode", "trainer.devices=4"]).hydra.launcher
    )
    assert settings._target_.endswith("SlurmLauncher")
    assert (settings.nodes, settings.tasks_per_node, settings.gpus_per_node) == (2, 4, 4)


@pytest.mark.parametrize("start", ["\n", "---\n", "# Mine\n"])
def test_a_config_saved_on_windows_or_with_a_preamble_reads_as_a_clean_one(tmp_path, start):
    clean = (CONF / "experiment/rtnet_cpu.yaml").read_text()
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/saved.yaml").write_bytes((start + clean).replace("\n", " \r\n\r\n").encode("utf-8-sig"))
    command = Command("train", ["--config-dir", str(tmp_path)])
    assert plain(command.compose(["experiment=saved"])) == plain(command.compose(["experiment=rtnet_cpu"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"train:\n  epochs: 1", "experiment/mine.yaml must start with the line: # @package _global_"),
        (b"# @package _global_\ntrain:\n  epoch: 1", "no setting train.epoch. Did you mean epochs?"),
        (b"# @package _global_\ntrain:\n\tepochs: 1", "mine.yaml, line 3: indent with spaces"),
        ("# @package _global_\nseed: 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_config_file_gets_one_line(tmp_path, text, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_bytes(text)
    with pytest.raises(ZvosError, match=message) as caught:
        zvos(tmp_path, "train", "--config-dir", ".", "experiment=mine")
    assert "\n" not in str(caught.value)
