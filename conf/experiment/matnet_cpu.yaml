# @package _global_
# MATNet, narrower and smaller, for two CPU cores.
defaults:
  - override /model: matnet
  - override /backbone: resnet18
  - override /data: davis16

inputs: {height: 224, width: 384}
train: {batch_size: 4, epochs: 8, epoch_steps: 400, dev_every: 5}
augment: {rotate: 8, scale: [0.85, 1.3], color: 0.3, clutter: 0.4}
mix:
  duts: {weight: 2}
  youtube_vos: {weight: 0}
