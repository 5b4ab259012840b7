# @package _global_
model:
  name: matnet
  mat_layers: 5
  mat_stages: [3, 4, 5]
  affinity: tanh # or softmax
  share_layers: true
  ssa: true
  mining: true
  width: 64

optimizer:
  lr_scale: {appearance: 0.3, motion: 0.3}

stages:
  main: {}
