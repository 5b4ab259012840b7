# @package _global_
# Three tenths of matnet_cpu's steps, for grids.
defaults: [matnet_cpu]

train: {epochs: 3, epoch_steps: 400, keep: last}
mix:
  duts: {weight: 1}
