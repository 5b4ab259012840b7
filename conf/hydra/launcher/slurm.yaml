# One SLURM task for each GPU of a job. Give trainer.devices as a number.
defaults:
  - submitit_slurm

nodes: ${trainer.num_nodes}
tasks_per_node: ${trainer.devices}
gpus_per_node: ${trainer.devices}
cpus_per_task: 8
timeout_min: 1440
max_num_timeout: 10 # a requeued job resumes from its last checkpoint
