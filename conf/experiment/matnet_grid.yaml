# @package _global_
# A small, short stage on the shipped matnet, for grids. MAT learns faster than the rest.
defaults: [matnet_dino]

init: matnet
model: {patches: [14, 24]}
inputs: {height: 192, width: 352}
train: {batch_size: 5, epoch_steps: 150}
optimizer: {lr: 3.0e-4, schedule: cosine, lr_scale: {mat: 5}}
stages: {streams: null}
