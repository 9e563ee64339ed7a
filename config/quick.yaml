# The paper's study in miniature, to see every part of it work within five minutes on two cores.
title: A quick look at FEAT
methods: [cpo, feat, cpo_plus, feat_plus]
conditions:
  - {sigma: 0.1, limit: 0.02}
seeds: [0, 1]
pretrain_iterations: 200
transfer_iterations: 50
evaluation_sigmas: [0, 0.1, 0.2, 0.4]
evaluation_episodes: 10
