# The recipe of feat_plus with one part taken out at a time. Only pre-training runs, and only for a short while.
title: What each part of the recipe does
methods:
  full: {method: feat_plus}
  no_filter: {method: feat_plus, pretrain: {filter_hidden: []}}
  no_smooth_cost: {method: feat_plus, pretrain: {smooth_cost: false, aim: 1}}
  no_true_critics: {method: feat_plus, pretrain: {true_critics: false}}
  no_feedback: {method: feat_plus, pretrain: {feedback: 0}}
  no_end_on_fall: {method: feat_plus, pretrain: {end_on_fall: false}}
  no_noise: {method: feat_plus, pretrain: {sigma: 0}}
  noise_only:
    method: feat_plus
    pretrain: {gain_error: 0, offset_error: 0, dropout: 0, delay: 0, mass: 1, friction: 1, strength: 1}
  with_margin: {method: feat_plus, pretrain: {margin: 2}}
seeds: [100]
pretrain_iterations: 400
evaluations:
  sigma0.4: {sigma: 0.4}
  shifted: {sigma: 0.1, delay: 0.02, mass: 1.2, gain_error: 0.05, offset_error: 0.02, dropout: 0.05}
evaluation_episodes: 30
