# @package _global_
# A few steps in a new folder, with no loader processes.
name: debug-${now:%Y%m%d-%H%M%S-%f}
score_on: null
train: {workers: 0}
trainer: {max_steps: 5, limit_val_batches: 1, log_every_n_steps: 1}
