# @package _global_
# Half of rtnet_cpu's steps, for grids.
defaults: [rtnet_cpu]

train: {epochs: 2, keep: last}
mix:
  duts: {weight: 1}

stages:
  appearance:
    train: {epochs: 1, epoch_steps: 400}
