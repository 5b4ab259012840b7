project: zvos
entity: null
offline: false
checkpoints: false # upload model.ckpt as an artifact

wandb:
  _target_: zvos.tracking.wandb.JobLogger
  project: ${..project}
  entity: ${..entity}
  offline: ${..offline}
  checkpoints: ${..checkpoints}
