import math

import pytest
import torch
from torch import nn

from zvos.errors import ZvosError
from zvos.tasks.optimization import Optimization

NETWORK = nn.ModuleDict({"appearance": nn.Linear(2, 2), "head": nn.Linear(2, 1), "mat": nn.ModuleDict()})


def rates(optimization, steps, epoch_steps=10):
    optimizer = optimization.optimizer(NETWORK)
    scheduler, found = optimization.scheduler(optimizer, steps, lambda: epoch_steps)["scheduler"], []
    for _ in range(int(min(steps, 1000))):
        found.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return found


def test_the_cosine_warms_up_for_a_25th_and_ends_near_zero():
    found = rates(Optimization(lr=2), 100)
    assert [found[n] for n in (0, 50)] == pytest.approx([0.5, 1])
    assert found.index(max(found)) == 3
    assert found[-1] < 1e-3
    assert rates(Optimization(lr=2, cosine_steps=200), 101)[-1] == pytest.approx(1)
    assert set(rates(Optimization(lr=2), math.inf)) == {2}


def test_decay_is_by_a_tenth_each_epoch_down_to_its_floor():
    found = rates(Optimization("sgd", lr=1e-3, schedule="decay", decay_after=2), 600)
    assert [found[n] for n in (0, 29, 30, 40, 599)] == pytest.approx([1e-3, 1e-3, 9e-4, 8.1e-4, 1e-5])


def test_parts_get_their_factor_and_biases_no_decay():
    groups = Optimization(lr=1, lr_scale={"appearance": 0.25}, weight_decay=0.5).optimizer(NETWORK).param_groups
    settings = {parameter: (group["lr"], group["weight_decay"]) for group in groups for parameter in group["params"]}
    assert [settings[p] for p in NETWORK.parameters()] == [(0.25, 0.5), (0.25, 0), (1, 0.5), (1, 0)]


def test_a_factor_must_name_a_part_even_one_that_is_switched_off():
    Optimization(lr_scale={"mat": 0.1, "head": 2, "encoders": 1}).check(NETWORK)
    for factor in (0.1, 1):
        with pytest.raises(ZvosError, match="Did you mean appearance"):
            Optimization(lr_scale={"apperance": factor}).check(NETWORK)


def test_an_optimiser_and_a_schedule_of_torchs():
    schedule = {"_target_": "torch.optim.lr_scheduler.LinearLR", "start_factor": 1, "end_factor": 0}
    config = {"_target_": "torch.optim.RMSprop", "momentum": 0.5, "lr": 4, "schedule": schedule}
    optimizer = Optimization.from_config(config).optimizer(NETWORK)
    assert (type(optimizer), optimizer.defaults["momentum"]) == (torch.optim.RMSprop, 0.5)
    assert rates(Optimization.from_config(config), 4) == pytest.approx([4, 3, 2, 1])


def test_the_trapezoid_is_level_until_its_last_two_fifths():
    found = rates(Optimization(lr=2, schedule="trapezoid"), 1000)
    assert [found[step] for step in (49, 99, 600, 800, 999)] == pytest.approx([1, 2, 2, 1, 0.005])
