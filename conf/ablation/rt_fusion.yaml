# @package _global_
defaults:
  - override /experiment: rtnet_cpu

ablation:
  name: rt_fusion
  title: "RTNet, Table 5: fusion"
  baseline: sum
  rows:
    sum: {set: {model.fusion: sum}, published: {J: 84.15, F: 82.89}}
    stafm: {set: {model.fusion: stafm}, published: {J: 84.31, F: 83.01}}
