# @package _global_
# Trains `fast` further, for whole objects in any footage, on flow that costs half as much.
defaults: [fast]

init: fast
model: {pooling: true}
flow: {patch_stride: 5, iterations: 6, refinements: 2}
train: {use_dev: true, batch_size: 20, epochs: 1, epoch_steps: 5000}
optimizer: {lr: 7.0e-4, schedule: trapezoid}
augment: {drop_flow: 0.05, unrelated: 0.05, clutter: 0.6, crowds: 0.35, limbs: 0.35, strings: 0.05, scenery: 0.06,
          overlays: 0.2, degrade: 0.2}
stages: {all_videos: null}
