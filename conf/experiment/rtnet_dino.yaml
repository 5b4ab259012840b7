# @package _global_
# The shipped model `rtnet`, on MobileNetV4 and frozen DINOv2. Each stream first trains alone, on smaller frames.
defaults:
  - override /model: rtnet
  - override /backbone: mobilenetv4
  - override /data: davis16

model: {form: aligned, width: 32, pools: [8, 4, 2, 1], patches: [18, 32]}
inputs: {height: 320, width: 576}
flow: {patch_stride: 5, iterations: 6, refinements: 2}
train: {use_dev: true, batch_size: 3, epochs: 1, epoch_steps: 500, keep: last}
loss: {ssim: 0}
optimizer: {lr: 5.0e-4, schedule: trapezoid, weight_decay: 0.05, lr_scale: {rtm: 1}}
trainer: {gradient_clip_val: 1.0}
augment: {rotate: 10, scale: [0.85, 1.35], shift: 0.03, color: 0.4, drop_flow: 0.05, unrelated: 0.05, clutter: 0.6,
          crowds: 0.1, limbs: 0.2, strings: 0.05, overlays: 0.1, degrade: 0.1}
mix:
  duts: {weight: 2.5}
  youtube_vos: {weight: 0}

stages:
  appearance: &stream
    model: {patches: [16, 28]}
    inputs: {height: 256, width: 448}
    train: {only: null, batch_size: 6, epoch_steps: 1000}
    optimizer: {lr: 1.0e-3}
  motion:
    <<: *stream
    train: {batch_size: 6, epoch_steps: 400}
  links: null
