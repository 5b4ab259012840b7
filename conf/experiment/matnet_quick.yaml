# @package _global_
# A smaller and shorter matnet_cpu, for grids.
defaults: [matnet_cpu]

inputs: {height: 128, width: 224}
train: {epochs: 2, epoch_steps: 350, keep: last}
mix:
  duts: {weight: 1}
