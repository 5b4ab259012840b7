# @package _global_
model:
  name: rtnet
  branches: SMR # any of these letters, or none
  reciprocal: true
  fusion: stafm # none, sum or stafm
  width: 16
  head_width: 16
  form: null # aligned, which null is, gated, or the authors' released
  pools: null # by how much each stage is pooled for RTM; null is [2, 1, 1, 1]
  patches: null # DINOv2's grid, as [rows, columns]; null does without it
  # Blocks of your own, as {_target_: ...}. `fusion` takes one too
  salient: null
  moving: null
  recurring: null
  exchange: null

inputs: {group: 2}
train: {frames: 2, batch_size: 2}
optimizer:
  lr_scale: {encoders: 0.3, rtm: 0.1} # the released form diverges under AdamW at the full rate. The others can take 1
mix:
  duts: {weight: 1}

# Each stage lays its own settings over the rest of the config. `reuse` takes a checkpoint in place of training.
# Jobs with equal settings train a stage with `share` once, so the streams leave out the toggles that they lack.
stages:
  appearance:
    reuse: null
    share: true
    model:
      stream: appearance
      <<: &alone {branches: none, fusion: none, reciprocal: null, head_width: null, form: null, pools: null,
                  salient: null, moving: null, recurring: null, exchange: null}
    train: {only: duts, frames: 1, batch_size: 4, epochs: 1}
  motion:
    reuse: null
    share: true
    model: {stream: motion, <<: *alone}
    train: {frames: 1, batch_size: 4, epochs: 1}
  links:
    reuse: null
    train: {freeze: true, epochs: 1}
  joint: {}
