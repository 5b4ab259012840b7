weight_averaging:
  _target_: lightning.pytorch.callbacks.EMAWeightAveraging
  decay: 0.98 # about the last 50 steps
