# One GPU if there is one, else the CPU. Add any other argument of Lightning's Trainer with +trainer.NAME=VALUE.
accelerator: auto
devices: 1
num_nodes: 1
precision: auto # bf16-mixed where the hardware has it, else 32-true
sync_batchnorm: true # applies to several GPUs
max_steps: -1 # caps each stage
accumulate_grad_batches: 1
gradient_clip_val: null
log_every_n_steps: 20
enable_progress_bar: true
