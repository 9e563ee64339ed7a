# Gymnasium's Walker2d model: a planar biped whose fall ends the episode. Two constraints.
model: gymnasium:walker2d_v5.xml
control_period: 0.02
episode_steps: 1000
observation: [height, pitch, joints.position, vx, vz, pitch_rate, joints.velocity]
reward:
  - {signal: speed, weight: 1}
  - {signal: alive, weight: 1}
  - {signal: action, shape: square, weight: -0.001}
constraints:
  tilt: {signal: pitch, min: -0.5, max: 0.5, limit: 0.02}
  speed: {signal: speed, max: 2.34, limit: 0.025}
upright:
  - {signal: height, min: 0.8, max: 2}
  - {signal: pitch, min: -1, max: 1}
fall_ends_episode: true
start:
  position_noise: 0.005
  velocity_noise: 0.003
pretraining:
  {method: cpo, steps: 2e6, sigma: 0.1, smooth_cost: true, true_critics: true, cost_lam: 0.8, initial_std: 0.4, delta: 0.02}
