# @package _global_
# The paper's recipe, with ResNet-34. Its larger model is backbone=resnet101.
defaults:
  - override /model: rtnet
  - override /backbone: resnet34
  - override /data: davis16
  - override /flow: raft

model: {form: released, width: 64, head_width: 64}
inputs: {height: 384, width: 672, stabilize: false}
train: {batch_size: 4, epochs: 99, epoch_steps: null, passes: 4, use_dev: true}
optimizer:
  name: sgd
  lr: 5.0e-4
  lr_scale: {encoders: 1, rtm: 1}
  weight_decay: 5.0e-4
  schedule: decay
  decay_after: 40
augment:
  vertical_flip: 0.5
  sizes: [[256, 448], [320, 560], [384, 672]]
mix:
  duts: {weight: 0}
  youtube_vos: {weight: 0}

stages:
  appearance:
    train: {batch_size: 8, epochs: 40, passes: 1}
    optimizer: {lr: 1.0e-3, schedule: constant}
    mix: {duts: {weight: 1}}
  motion:
    train: {batch_size: 8, epochs: 20}
    optimizer: {lr: 1.0e-3, schedule: constant}
  links:
    train: {epochs: 4}
    optimizer: {lr: 1.0e-3, schedule: constant}
