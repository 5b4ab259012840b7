defaults: [auto]

accelerator: gpu
