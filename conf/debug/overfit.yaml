# @package _global_
# The same batch again and again: the loss should approach 0.
defaults: [default]

train: {epochs: 100}
trainer: {overfit_batches: 1, max_steps: 100, check_val_every_n_epoch: 100}
