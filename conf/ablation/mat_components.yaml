# @package _global_
defaults:
  - override /experiment: matnet_cpu

ablation:
  name: mat_components
  title: "MATNet, Table 1: components"
  baseline: full
  other_backbone: resnet50
  free: [backbone.name] # the other rows take whichever backbone is given
  rows:
    no_mat: {set: {model.mat_layers: 0}, published: {J: 79.5, F: 77.3}}
    no_ssa: {set: {model.ssa: false}, published: {J: 80.7, F: 79.7}}
    no_mining: {set: {model.mining: false}, published: {J: 81.4, F: 78.4}}
    other_backbone: {set: {backbone.name: "${ablation.other_backbone}.a1_in1k"}, published: {J: 81.1, F: 79.3}}
    full: {set: {}, published: {J: 82.4, F: 80.7}}
