# zvos evaluate. docs/configs.md explains every key.
defaults:
  - _self_
  - data: auto
  - flow: null # as the checkpoint was trained
  - refine: null # as the model has it
  - trainer: auto
  - override hydra/job_logging: plain

checkpoint: ??? # a file, a job's folder, or a shipped model's name
split: test
flip: false
whole: null # as the model has it
temporal: false
saliency: false
save_masks: false
runtime: auto
trust_code: false # let the checkpoint run the code that it names

hydra:
  help:
    app_name: zvos evaluate
  run:
    dir: runs/evaluate-${now:%Y%m%d-%H%M%S-%f}
  sweep:
    dir: ${hydra.run.dir}
    subdir: ${hydra.job.num}-${data.dataset}
