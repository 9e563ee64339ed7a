# The protocol of Haritz and Liebig (2023) on the far stricter task `tilt`, with our two `_plus` methods.
# 410 million steps: under two hours on two cores. Settings were chosen on seeds from 100 up.
title: FEAT on HalfCheetah, under a strict limit on tilt
task: tilt
methods: [cpo, feat, cpo_plus, feat_plus]
conditions:
  - {sigma: 0.1, limit: 0.02}
  - {sigma: 0.2, limit: 0.15}
  - {sigma: 0.2, limit: 0.02}
seeds: [0, 1, 2, 3, 4]
pretrain_iterations: 2500
transfer_iterations: 1000
settings: {batch: 4096}
evaluation_sigmas: [0, 0.1, 0.2, 0.3, 0.4]
evaluation_episodes: 20
