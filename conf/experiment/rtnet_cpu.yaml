# @package _global_
# RTNet, narrower and smaller, for two CPU cores.
defaults:
  - override /model: rtnet
  - override /backbone: resnet18
  - override /data: davis16

model: {width: 24, head_width: 16}
inputs: {height: 224, width: 384}
train: {batch_size: 3, epochs: 2, epoch_steps: 300, dev_every: 5}
augment: {rotate: 8, scale: [0.85, 1.3], color: 0.3, clutter: 0.4, unrelated: 0.6}
mix:
  duts: {weight: 2}
  youtube_vos: {weight: 0}

stages:
  appearance:
    train: {batch_size: 8, epochs: 3, keep: last}
  motion:
    train: {batch_size: 6, epochs: 1, keep: last}
  links:
    train: {epochs: 1, epoch_steps: 20}
