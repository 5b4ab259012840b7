defaults: [auto]

accelerator: cpu
