# Gymnasium's HalfCheetah-v5, which must run without tilting.
model: gymnasium:half_cheetah.xml
control_period: 0.05
episode_steps: 1000
observation: [height, pitch, joints.position, vx, vz, pitch_rate, joints.velocity]
reward:
  - {signal: speed, weight: 1}
  - {signal: action, shape: square, weight: -0.1}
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
