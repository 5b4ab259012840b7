# @package _global_
# A smaller last stage on rtnet_dino's streams, for grids.
defaults: [rtnet_dino]

model: {patches: [16, 28]}
inputs: {height: 256, width: 448}
train: {batch_size: 4, epoch_steps: 400}
