# @package _global_
model:
  name: matnet
  mat_layers: 5
  mat_stages: [3, 4, 5]
  affinity: null # aligned, which null is, gated, softmax, or the authors' tanh
  share_layers: true
  ssa: true
  mining: true
  width: 64
  patches: null # DINOv2's grid, as [rows, columns]; null does without it
  # Blocks of your own, as {_target_: ...}
  transition: null
  bridge: null
  decoder: null

optimizer:
  lr_scale: {appearance: 0.3, motion: 0.3}

stages:
  main: {}
