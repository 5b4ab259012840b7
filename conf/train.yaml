# zvos train. docs/configs.md explains every key.
defaults:
  - _self_
  - backbone: resnet18
  - model: matnet
  - data: auto
  - flow: dis
  - trainer: auto
  - logger: csv
  - callbacks: null
  - experiment: null
  - ablation: null
  - loss: null
  - optimizer: null
  - search: null
  - debug: null
  - override hydra/job_logging: plain

name: null # the folder under runs/; by default derived from the config
seed: 0
row: null # a row of the ablation; by default all of them
score_on: test # the split that the finished model is scored on: test, dev or null
init: null # a shipped model or a checkpoint to start from
accept_changes: false # go on with a folder's work although the code or the data has changed
trust_code: false # let `init` run the code that it names

inputs:
  height: 128
  width: 224
  flow_stride: 2
  stabilize: true
  group: 1
  span: 10
  smoothing: 0.0

train:
  batch_size: 4
  frames: 1 # of one video in a sample
  epochs: 3
  epoch_steps: 60 # null: as many as `passes` over the labelled frames take
  passes: 1
  keep: best # on the development split, or last
  dev_every: 1 # score every n-th development frame
  use_dev: false # train on the development split too
  only: null # a set of `mix` to train on alone, if it is given
  freeze: false # parts of the network by name, or true for all that earlier stages trained
  freeze_norm: false # keep BatchNorm's statistics
  workers: null

# The terms' weights. null is the network's default.
loss: {_target_: null, bce: null, iou: null, ssim: null, boundary: null, sides: null, distill: null}

optimizer:
  _target_: null
  name: adamw
  lr: 1.0e-3
  lr_scale: {}
  weight_decay: 0.01
  schedule: cosine
  cosine_steps: null
  decay_after: 0

augment:
  flip: 0.5
  vertical_flip: 0.0
  rotate: 0.0
  scale: [1.0, 1.0]
  shift: 0.0
  color: 0.0
  sizes: []
  drop_flow: 0.0
  unrelated: 0.0
  clutter: 0.0
  crowds: 0.0
  limbs: 0.0
  strings: 0.0
  scenery: 0.0
  overlays: 0.0
  degrade: 0.0

# Further training sets, used when they have a root. The set of `data` has weight 1; null is in proportion to size.
mix:
  duts: {dataset: duts, root: null, weight: null}
  youtube_vos: {dataset: youtube_vos, root: null, weight: null}

logger: {}
callbacks: {}
stages: {} # one, unless the model or the experiment lists several

hydra:
  help:
    app_name: zvos train
