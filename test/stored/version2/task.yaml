# A Unitree Go2 that follows a velocity command, from its joints and IMU alone.
model: dog.xml
control_period: 0.02
episode_steps: 1000
drive:
  kp: 45
  kd: 1.5
  scale: 0.8
  lying: {"*_hip_joint": 0, "*_thigh_joint": 1.3, "*_calf_joint": -2.7}
commands: {vx: [-1, 1], vy: [-0.5, 0.5], yaw_rate: [-1, 1], seconds: [2, 6], still: 0.12}
feet: [FR_foot, FL_foot, RR_foot, RL_foot]
gait: {seconds: 0.32, offsets: [0, 0.5, 0.5, 0], swing: 0.45, lift: 0.05, spread: 0.04}  # a trot

observation: [roll_rate, pitch_rate, yaw_rate, gravity, command, joints.position, joints.velocity]
history: 2
estimated: [body_velocity, height, feet.contact, disturbance.sigma, disturbance.delay, disturbance.payload]
privileged: [clock, last_action, feet.height, speed_error, turn_error, tilt, disturbance.friction]
symmetric: true
reported: [speed_error, turn_error, power]

reward:
  - {signal: speed_error, shape: exp, width: 0.5, weight: 1.2}
  - {signal: speed_error, shape: exp, width: 0.17, weight: 0.7}
  - {signal: speed_error, weight: -0.3}
  - {signal: turn_error, shape: exp, width: 0.3, weight: 0.5}
  - {signal: turn_error, weight: -0.3}
  - {signal: power, weight: -0.0035}
  # A constraint gives no gradient while it is kept, or far from it. These draw the gait to the middle of its limits.
  - {signal: feet.lift_error, shape: exp, width: 0.06, weight: 0.8}
  - {signal: "*_hip_joint.position", shape: exp, target: {"?R_*": -0.13, "?L_*": 0.13}, weight: 0.6}
  - {signal: height, shape: exp, target: 0.3, width: 0.06, weight: 0.3}
  - {signal: tilt, shape: exp, width: 0.15, weight: 0.2}
constraints:
  torque: {signal: joints.torque, min: -20, max: 20, ramp: 6, limit: 0.03}
  lift: {signal: feet.lift_error, min: -0.04, max: 0.04, limit: 0.08}
  slip: {signal: feet.slip, max: 1, ramp: 0.7, limit: 0.06}
  tilt: {signal: tilt, max: 0.2, ramp: 0.2, limit: 0.04}
  height: {signal: height, min: 0.23, ramp: 0.05, limit: 0.02}
  body_contact: {signal: body_contact, max: 0.5, limit: 0.01}
upright:
  - {signal: roll, min: -1, max: 1}
  - {signal: pitch, min: -1, max: 1}
hard_limits:
  - {signal: joints.velocity, min: -40, max: 40}
fall_ends_episode: true
start: {keyframe: standing, position_noise: 0.02, velocity_noise: 0.1}
transfer: &learner
  envs: 256
  kronecker: true
  cg_iterations: 1
  damping: 2
  urgency: 0.15
  aim: 4
  minibatch: 256
pretraining:
  <<: *learner
  method: cpo
  steps: 2.8e7
  settling: 2.6e7
  hidden: [128, 128]
  critic_hidden: [192, 96]
  filter_hidden: [192, 128]
  shared_critics: true
  true_critics: true
  smooth_cost: true
  cooling: 5e6
  delta: 0.025
  imitation: 2000
  initial_std: 0.07
  gamma: 0.965
  lam: 0.8
  cost_lam: 0.7
  sigma: [0, 0.45]
  joint_position_noise: [0, 0.01]
  joint_velocity_noise: [0, 0.5]
  gyro_noise: [0, 0.05]
  orientation_noise: [0, 0.02]
  delay: [0, 0.024]
  payload: [-1, 5]
  friction: [0.375, 1.125]
  strength: [0.9, 1.1]
  joint_strength: 0.05
  joint_friction: [0, 0.4]
  push: [0, 2.3]
  judged_under: {sigma: 0.2, joint_friction: 0.2}
