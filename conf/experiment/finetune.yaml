# @package _global_
# What `init=` brings unless another experiment is given. All that is null here is as in the checkpoint.
defaults:
  - override /model: null
  - override /backbone: null
  - override /flow: null

backbone: {recompute: null}
inputs: {height: null, width: null, flow_stride: null, stabilize: null, group: null, span: null, smoothing: null}
train: {batch_size: 2, frames: null, epochs: 3, epoch_steps: 40, freeze_norm: true}
loss: {distill: 0}
optimizer: {lr: 1.0e-4}
trainer: {gradient_clip_val: 1.0}
augment: {rotate: 5, scale: [0.85, 1.3], color: 0.2}
mix:
  duts: {weight: 0}
  youtube_vos: {weight: 0}
