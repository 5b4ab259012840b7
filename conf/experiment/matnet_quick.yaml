# @package _global_
# A quarter of matnet_cpu's steps, for grids.
defaults: [matnet_cpu]

train: {epochs: 3, epoch_steps: 400, keep: last}
mix:
  duts: {weight: 1}
