# @package _global_
# One batch of training and one development video.
defaults: [default]

trainer: {fast_dev_run: true}
