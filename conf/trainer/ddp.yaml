# A process for each GPU, or two on a CPU.
defaults: [auto]

devices: auto
