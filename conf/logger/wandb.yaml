name: wandb
project: zvos
entity: null
offline: false
checkpoints: false # upload model.ckpt as an artifact
