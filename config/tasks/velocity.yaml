# HalfCheetah under the speed limit of Safety-Gymnasium's SafetyHalfCheetahVelocity-v1.
extends: tilt
constraints:
  velocity: {signal: speed, max: 3.2096, limit: 0.025}
# Nothing else here keeps the cheetah from learning to slide along on its back, at half the return.
pretraining: {method: cpo, end_on_fall: true, lam: 0.9, cost_lam: 0.5, entropy: 0.003, cooling: 2e6}
