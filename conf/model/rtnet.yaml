# @package _global_
model:
  name: rtnet
  branches: SMR # any of these letters, or none
  reciprocal: true
  fusion: stafm # none, sum or stafm
  width: 16
  head_width: 16

inputs: {group: 2}
train: {frames: 2, batch_size: 2}
optimizer:
  lr_scale: {encoders: 0.3, rtm: 0.1} # RTM reads unnormalised features, and diverges under AdamW at the full rate
mix:
  duts: {weight: 1}

# Each stage lays its own settings over the rest of the config. `reuse` takes a checkpoint in place of training.
stages:
  appearance:
    reuse: null
    model: {stream: appearance, branches: none, fusion: none}
    train: {only: duts, frames: 1, batch_size: 4, epochs: 1}
  motion:
    reuse: null
    model: {stream: motion, branches: none, fusion: none}
    train: {frames: 1, batch_size: 4, epochs: 1}
  links:
    reuse: null
    train: {freeze: true, epochs: 1}
  joint: {}
