# HalfCheetah under the speed limit of Safety-Gymnasium's SafetyHalfCheetahVelocity-v1.
extends: tilt
constraints:
  velocity: {signal: speed, max: 3.2096, limit: 0.025}
