# @package _global_
defaults:
  - override /experiment: matnet_cpu

ablation:
  name: mat_layers
  title: "MATNet, Table 2: MAT layers"
  baseline: L0
  rows:
    L0: {set: {model.mat_layers: 0}, published: {J: 79.5, F: 77.3}}
    L1: {set: {model.mat_layers: 1}, published: {J: 80.6, F: 80.3}}
    L3: {set: {model.mat_layers: 3}, published: {J: 81.6, F: 80.7}}
    L5: {set: {model.mat_layers: 5}, published: {J: 82.4, F: 80.7}}
    L7: {set: {model.mat_layers: 7}, published: {J: 82.2, F: 80.6}}
