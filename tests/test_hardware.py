"""What needs a GPU or a cluster, as far as stand-ins reach."""

import pytest
import torch

from zvos import hardware
from zvos.errors import ZvosError
from zvos.flow import estimators, open_flow


def test_a_gpu_too_old_for_torch_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(hardware, "_has_gpu_driver", lambda: True)
    answers = {"is_available": True, "device_count": 1, "get_arch_list": ["sm_75", "sm_90a", "compute_120"]}
    for name, answer in (answers | {"get_device_capability": (7, 0), "get_device_name": "Tesla V100"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert hardware.pick_device.__wrapped__("auto") == "cpu"
    assert "Tesla V100 is too old" in caplog.text
    with pytest.raises(ZvosError, match="cu126"):
        hardware.pick_device.__wrapped__("cuda:0")


def test_a_task_of_srun_keeps_its_cores(monkeypatch):
    monkeypatch.setattr(hardware, "cores", lambda: 8)
    monkeypatch.setenv("SLURM_NTASKS", "4")
    assert hardware.own_cores(4) == 2
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    assert hardware.own_cores(4) == 8


def test_raft_is_loaded_on_the_jobs_device_which_is_no_setting_of_the_flow(monkeypatch):
    def load(pretrained, device):
        raise LookupError(device)

    monkeypatch.setattr(estimators, "_load_raft", load)
    monkeypatch.setattr(estimators, "pick_device", str)
    flow = open_flow("raft", device="cuda:1")
    assert flow.folder == open_flow("raft").folder
    with pytest.raises(LookupError, match="cuda:1"):
        flow.estimator(None, None)
