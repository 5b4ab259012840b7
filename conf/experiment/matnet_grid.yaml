# @package _global_
# A small, short last stage on matnet_dino's streams, for grids. What is new in it learns faster than the streams.
defaults: [matnet_dino]

init: null
model: {patches: [14, 24]}
inputs: {height: 192, width: 352}
train: {batch_size: 5, epoch_steps: 150}
optimizer: {lr: 3.0e-4, schedule: cosine, lr_scale: {mat: 5}}
