# @package _global_
# A shorter rtnet_cpu, for grids.
defaults: [rtnet_cpu]

train: {epochs: 2, keep: last}
mix:
  duts: {weight: 1}

stages:
  appearance:
    train: {epochs: 1, epoch_steps: 400}
