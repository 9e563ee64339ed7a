# HalfCheetah under the speed limit of Safety-Gymnasium's SafetyHalfCheetahVelocity-v1.
extends: tilt
constraints:
  velocity: {signal: speed, max: 3.2096, limit: 0.025}
pretraining:
  method: cpo
  end_on_fall: true  # nothing else here keeps the cheetah from learning to slide along on its back, at half the return
  # Many small, preconditioned updates make the most of each step.
  envs: 32
  batch: 1024
  minibatch: 256
  fisher_samples: 512
  hidden: [96, 96]
  kronecker: true
  cg_iterations: 1
  damping: 0.15
  delta: 0.02
  gamma: 0.97
  lam: 0.9
  cost_lam: 0.5
  entropy: 0.006
  cooling: 6e5
