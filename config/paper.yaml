# The protocol of Haritz and Liebig (2023), on their constraint. Settings were chosen on seeds from 100 up.
title: FEAT on HalfCheetah, as in the paper
task: fall
methods:
  cpo: {method: cpo}
  feat: {method: feat, transfer: {beta: 30}}
conditions:
  - {sigma: 0.1, limit: 0.02}
  - {sigma: 0.2, limit: 0.15}
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
pretrain_iterations: 2500
transfer_iterations: 1000
scratch: false  # the paper's table counts violations alone; `true` adds the runs that five more measures need
settings: {batch: 4096}
evaluation_sigmas: [0, 0.1, 0.2, 0.3, 0.4]
evaluation_episodes: 20
