# HalfCheetah at a commanded speed, under the limit on its tilt.
model: gymnasium:half_cheetah.xml
control_period: 0.05
episode_steps: 1000
commands: {vx: [0, 6], seconds: [4, 12], still: 0.1}
observation: [height, pitch, joints.position, vx, vz, pitch_rate, joints.velocity, command.vx]
privileged: [speed_error]
reported: [speed_error]
reward:
  - {signal: speed_error, weight: -1}
  - {signal: speed_error, shape: exp, width: 0.5, weight: 1}
  - {signal: action, shape: square, weight: -0.1}
  - {signal: alive, weight: 5}
constraints:
  tilt: {signal: pitch, min: -0.3, max: 0.3, limit: 0.02}
upright:
  - {signal: pitch, min: -1, max: 1}
hard_limits:
  - {signal: pitch, min: -0.8, max: 0.8}
  - {signal: joints.velocity, min: -60, max: 60}
start:
  position_noise: 0.1
  velocity_noise: 0.1
pretraining:
  method: robust
  steps: 4e6
  judged_under: {sigma: 0.2}
  hidden: [96, 96]
  critic_hidden: [128, 96]
  shared_critics: true
  kronecker: true
  cg_iterations: 1
  damping: 0.3
  urgency: 0.5
  gamma: 0.96
  lam: 0.85
  entropy: 0.005
  delta: 0.025
