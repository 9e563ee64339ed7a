format_version: 1
title: Transfer study
task: tilt
methods:
  feat:
    method: feat
    pretrain: {}
    transfer: {}
conditions:
- {sigma: 0.1, limit: 0.02}
seeds: [0]
pretrain_iterations: 2
transfer_iterations: 3
scratch: true
settings:
  envs: '4'
  batch: '64'
  hidden: ['4']
  critic_hidden: ['4']
evaluations: {}
evaluation_sigmas: [0.2]
evaluation_episodes: 1
