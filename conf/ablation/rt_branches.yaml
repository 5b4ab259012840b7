# @package _global_
defaults:
  - override /experiment: rtnet_cpu

ablation:
  name: rt_branches
  title: "RTNet, Table 3: salient, moving and recurring objects"
  baseline: baseline
  rows:
    baseline: {set: {model.branches: none}, published: {J: 77.53, F: 76.26}}
    S: {set: {model.branches: S}, published: {J: 78.19, F: 77.30}}
    M: {set: {model.branches: M}, published: {J: 83.01, F: 82.19}}
    R: {set: {model.branches: R}, published: {J: 79.57, F: 79.22}}
    SM: {set: {model.branches: SM}, published: {J: 83.51, F: 81.97}}
    SR: {set: {model.branches: SR}, published: {J: 80.11, F: 79.95}}
    MR: {set: {model.branches: MR}, published: {J: 83.43, F: 82.44}}
    SMR: {set: {model.branches: SMR}, published: {J: 83.96, F: 82.65}}

model: {reciprocal: false, fusion: none}
