# @package _global_
# The shipped model `balanced`, which `best` also uses: Scout with frozen DINOv2 features.
defaults: [fast]

model: {student: false, patches: [22, 40]}
train: {batch_size: 14, epochs: 3, epoch_steps: 400}
optimizer: {cosine_steps: 3600}
stages:
  all_videos:
    train: {epochs: 3, epoch_steps: 700}
    optimizer: {cosine_steps: null}
