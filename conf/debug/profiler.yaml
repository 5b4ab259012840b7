# @package _global_
# Writes the time of each hook to fit-profile.txt.
defaults: [default]

trainer:
  max_steps: 20
  profiler: {_target_: lightning.pytorch.profilers.SimpleProfiler, filename: profile}
