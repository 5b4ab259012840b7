# @package _global_
ablation:
  name: idea
  title: A motion gate in place of MAT
  baseline: matnet
  rows:
    matnet: {set: {model: matnet}}
    gate: {set: {model: gated}}
    gate+tversky: {set: {model: gated, loss: tversky}}
