# @package _global_
# A smaller last stage on matnet_dino's streams, for grids.
defaults: [matnet_dino]

model: {patches: [16, 28]}
inputs: {height: 256, width: 448}
train: {batch_size: 8, epoch_steps: 400}
optimizer: {lr: 5.0e-4}
