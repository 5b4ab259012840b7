# @package _global_
model:
  name: scout
  patches: null # DINOv2's grid, as [rows, columns]; null does without it
  branches: SMR
  reciprocal: true
  fusion: stafm
  widths: [32, 64, 128, 240]
  depth: 6
  student: false # learn to predict DINOv2's features too
  pooling: false # pool motion over what looks alike

inputs: {group: 4, span: 16, flow_stride: 4}
train: {frames: 2}
optimizer:
  lr_scale: {appearance: 0.3}

stages:
  main: {}
