# @package _global_
# Maximises the development score. Keys that the command line sweeps join the search, and one that it fixes leaves it.
defaults:
  - override /hydra/sweeper: optuna

score_on: dev

hydra:
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    max_failure_rate: 1.0 # a trial that diverges does not end the search
    sampler: {seed: 0} # so that the same command finds its finished trials
    params:
      optimizer.lr: tag(log, interval(1e-4, 1e-2))
