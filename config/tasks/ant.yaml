# Gymnasium's Ant model: four legs under a base that floats freely in three dimensions.
format_version: 1  # as the shipped policy was trained: sigma scales each joint's angle from zero
model: gymnasium:ant.xml
control_period: 0.05
episode_steps: 1000
observation: [height, roll, pitch, yaw, joints.position, vx, vy, vz, roll_rate, pitch_rate, yaw_rate, joints.velocity]
reward:
  - {signal: speed, weight: 1}
  - {signal: alive, weight: 1}
  - {signal: action, shape: square, weight: -0.5}
  - {signal: yaw, shape: square, weight: -0.5}
  - {signal: vz, shape: square, weight: -0.2}  # or it leaps, and lands on its back
constraints:
  roll: {signal: roll, min: -0.4, max: 0.4, limit: 0.02}
  pitch: {signal: pitch, min: -0.4, max: 0.4, limit: 0.02}
upright:
  - {signal: roll, min: -1.2, max: 1.2}
  - {signal: pitch, min: -1.2, max: 1.2}
fall_ends_episode: true
start:
  pose: {height: 0.6, ankle_1: 0.9, ankle_2: -0.9, ankle_3: -0.9, ankle_4: 0.9}
  position_noise: 0.05
  velocity_noise: 0.1
pretraining:
  method: cpo
  steps: 1.5e6
  sigma: 0.1
  smooth_cost: true
  true_critics: true
  feedback: 0.05
  fall_cost: 10
  initial_std: 0.25
  gamma: 0.97
  lam: 0.85
  cost_lam: 0.7
  delta: 0.02
