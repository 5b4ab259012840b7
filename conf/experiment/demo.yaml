# @package _global_
# `make demo`: both papers' networks, tiny, on generated scenes.
defaults:
  - override /backbone: tiny
  - override /data: generated

name: demo
train: {epochs: 3, epoch_steps: 60}
optimizer:
  lr: 3.0e-3
  lr_scale: {appearance: 1, motion: 1, encoders: 1} # the backbones start from random weights

hydra:
  sweeper:
    params:
      model: matnet,rtnet
