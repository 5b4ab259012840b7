# @package _global_
# The shipped model `matnet`. Most of its steps are on small frames, which cost a third as much.
defaults:
  - override /model: matnet
  - override /backbone: mobilenetv4
  - override /data: davis16

model: {affinity: aligned, mat_stages: [4, 5], patches: [22, 40]}
inputs: {height: 384, width: 672}
train: {batch_size: 4, epochs: 2, epoch_steps: 450, dev_every: 12, keep: last, freeze_norm: true}
loss: {iou: 1}
optimizer: {lr: 3.0e-4, weight_decay: 0.05}
trainer: {gradient_clip_val: 1.0}
augment: {rotate: 10, scale: [0.85, 1.35], shift: 0.03, color: 0.35, drop_flow: 0.08, clutter: 0.6}
mix:
  duts: {weight: 2.2}
  youtube_vos: {weight: 0}

stages:
  main:
    model: {patches: [14, 24]}
    inputs: {height: 192, width: 336}
    train: {batch_size: 6, epochs: 5, epoch_steps: 400, freeze_norm: false}
    optimizer: {lr: 1.5e-3}
  large: {}
