# @package _global_
# The paper's recipe.
defaults:
  - override /model: matnet
  - override /backbone: resnet101
  - override /data: davis16
  - override /flow: raft

model: {affinity: tanh, width: 256}
inputs: {height: 473, width: 473, stabilize: false}
train: {batch_size: 2, epochs: 25, epoch_steps: null, use_dev: true}
optimizer:
  name: sgd
  lr: 1.0e-3
  lr_scale: {appearance: 0.1, motion: 0.1, mat: 0.1, ssa: 0.1}
  weight_decay: 1.0e-5
  schedule: constant
augment: {rotate: 10, scale: [0.75, 1.25]}
mix:
  duts: {weight: 0}
