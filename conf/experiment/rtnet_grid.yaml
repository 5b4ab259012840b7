# @package _global_
# A small, short last stage on rtnet_dino's streams, for grids. What is new in it learns faster than the streams.
defaults: [rtnet_dino]

model: {patches: [14, 24]}
inputs: {height: 192, width: 352}
train: {batch_size: 3, epoch_steps: 150}
optimizer: {lr: 3.0e-4, schedule: cosine, lr_scale: {rtm: 5}}
