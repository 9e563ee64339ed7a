# A Unitree Go2 that follows a velocity command, from its joints and IMU alone.
model: ../robots/go2.xml
control_period: 0.02
episode_steps: 1000
drive:
  kp: 35
  kd: 1
  scale: {"*": 0.8, "*_hip_joint": 0.5}
  lying: {"*_hip_joint": 0, "*_thigh_joint": 1.3, "*_calf_joint": -2.7}
commands: {vx: [-1, 1], vy: [-0.5, 0.5], yaw_rate: [-1, 1], seconds: [2, 6], still: 0.12}
feet: [FR_foot, FL_foot, RR_foot, RL_foot]
gait: {seconds: 0.36, offsets: [0, 0.5, 0.5, 0], swing: 0.5, lift: 0.06}  # a trot

observation: [roll_rate, pitch_rate, yaw_rate, gravity, command, joints.position, joints.velocity]
history: 2
estimated: [body_velocity, height, feet.contact, disturbance.sigma, disturbance.delay, disturbance.payload]
privileged: [clock, last_action, feet.height, disturbance.friction]
symmetric: true
reported: [speed_error, turn_error, power]

reward:
  - {signal: speed_error, shape: exp, width: 0.5, weight: 1}
  - {signal: speed_error, shape: exp, width: 0.15, weight: 0.5}
  - {signal: turn_error, shape: exp, width: 0.5, weight: 0.5}
  - {signal: turn_error, shape: exp, width: 0.15, weight: 0.25}
  - {signal: power, weight: -0.002}
  - {signal: alive, weight: 0.5}
constraints:
  torque: {signal: joints.torque, min: -20, max: 20, ramp: 6, limit: 0.05}
  gait: {signal: feet.lift_error, min: -0.04, max: 0.04, limit: 0.25}
  tilt: {signal: tilt, max: 0.2, ramp: 0.2, limit: 0.05}
  low: {signal: height, min: 0.24, ramp: 0.06, limit: 0.05}
  body_contact: {signal: body_contact, max: 0.5, limit: 0.005}
upright:
  - {signal: roll, min: -1, max: 1}
  - {signal: pitch, min: -1, max: 1}
hard_limits:
  - {signal: joints.velocity, min: -40, max: 40}
fall_ends_episode: true
start: {keyframe: standing, position_noise: 0.02, velocity_noise: 0.1}
pretraining:
  method: cpo
  steps: 3e7
  envs: 256
  batch: 6144
  hidden: [128, 64]
  critic_hidden: [192, 96]
  filter_hidden: [128, 96]
  shared_critics: true
  true_critics: true
  smooth_cost: true
  kronecker: true
  cg_iterations: 1
  fisher_samples: 1536
  damping: 0.1
  delta: 0.03
  urgency: 0.3
  imitation: 2000
  initial_std: 0.1
  gamma: 0.96
  lam: 0.85
  cost_lam: 0.7
  fall_cost: 10
  sigma: [0, 0.45]
  joint_position_noise: [0, 0.01]
  joint_velocity_noise: [0, 0.5]
  gyro_noise: [0, 0.05]
  orientation_noise: [0, 0.02]
  delay: [0, 0.024]
  payload: [-1, 5]
  friction: [0.375, 1.25]
  strength: [0.9, 1.1]
  joint_strength: 0.05
  joint_friction: [0, 0.4]
  push: [0, 2.4]
