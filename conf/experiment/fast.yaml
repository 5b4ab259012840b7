# @package _global_
# The shipped model `fast`: Scout, taught DINOv2's features but running without it.
defaults:
  - override /model: scout
  - override /backbone: mobilenetv4
  - override /data: davis16

model: {student: true}
inputs: {height: 384, width: 672, smoothing: 0.8}
train: {batch_size: 20, epochs: 3, epoch_steps: 480, dev_every: 8, keep: last}
optimizer: {lr: 1.0e-3, weight_decay: 0.05, cosine_steps: 5760}
trainer: {gradient_clip_val: 1.0}
augment:
  rotate: 12
  scale: [0.82, 1.4]
  shift: 0.03
  color: 0.45
  drop_flow: 0.08
  unrelated: 0.1
  clutter: 0.65
mix:
  duts: {weight: 3}
  youtube_vos: {weight: 0}

stages:
  # Choices are made with the first stage's weights. This one adds the development sequences.
  all_videos:
    train: {use_dev: true, epochs: 2, epoch_steps: 800}
    optimizer: {lr: 7.0e-4, cosine_steps: 2400}
    mix: {duts: {weight: 2.2}}
