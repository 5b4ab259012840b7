# @package _global_
# The shipped model `rtnet`. It trains whole from the start, at first on small single frames.
defaults:
  - override /model: rtnet
  - override /backbone: mobilenetv4
  - override /data: davis16

model: {form: aligned, width: 32, pools: [8, 4, 2, 1], patches: [22, 40]}
inputs: {height: 384, width: 672}
train: {batch_size: 2, epochs: 2, epoch_steps: 400, dev_every: 12, keep: last, freeze_norm: true}
loss: {ssim: 0}
optimizer: {lr: 3.0e-4, weight_decay: 0.05, lr_scale: {rtm: 1}}
trainer: {gradient_clip_val: 1.0}
augment: {rotate: 10, scale: [0.85, 1.35], shift: 0.03, color: 0.35, drop_flow: 0.08, clutter: 0.6, unrelated: 0.2}
mix:
  duts: {weight: 2.2}
  youtube_vos: {weight: 0}

stages:
  appearance: null
  motion: null
  links: null
  joint:
    model: {patches: [14, 24]}
    inputs: {height: 192, width: 336, group: 1}
    train: {frames: 1, batch_size: 6, epochs: 5, epoch_steps: 400, freeze_norm: false}
    optimizer: {lr: 1.5e-3}
  large: {}
