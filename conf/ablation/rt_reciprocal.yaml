# @package _global_
defaults:
  - override /experiment: rtnet_cpu

ablation:
  name: rt_reciprocal
  title: "RTNet, Table 4: the reciprocal mechanism"
  baseline: baseline
  rows:
    baseline: {set: {model.branches: none}, published: {J: 77.53, F: 76.26}}
    nonreciprocal: {set: {model.branches: M, model.reciprocal: false}, published: {J: 83.01, F: 82.19}}
    reciprocal: {set: {model.branches: M, model.reciprocal: true}, published: {J: 83.74, F: 82.57}}

model: {fusion: none}
