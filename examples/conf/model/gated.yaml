# @package _global_
defaults: [matnet]

model:
  transition: {_target_: idea.MotionGate, size: 3}
