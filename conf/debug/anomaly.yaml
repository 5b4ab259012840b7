# @package _global_
# Names the operation that first gives NaN.
defaults: [default]

trainer: {detect_anomaly: true, max_steps: -1}
