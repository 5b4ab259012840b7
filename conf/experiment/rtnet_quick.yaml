# @package _global_
# A smaller and shorter rtnet_cpu, for grids.
defaults: [rtnet_cpu]

inputs: {height: 128, width: 224}
train: {epochs: 1, epoch_steps: 250, keep: last}
mix:
  duts: {weight: 1}
