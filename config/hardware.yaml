# A real robot behind ros2_control. Copy this file, edit it, check it with `feat doctor --config FILE`,
# and pass it as config:=FILE. docs/hardware.md explains each key.
hardware:
  topics:
    joint_states: /joint_states
    imu: /imu_sensor_broadcaster/imu
    odom: /odom
    commands: /effort_controller/commands
  # Keys are the policy's joints, in the order of the effort controller's `joints`.
  # The policy sees sign * (reading - offset). Torque limits are in N·m.
  joints:
    bthigh: {name: bthigh, sign: 1, offset: 0, torque_limit: 120}
    bshin: {name: bshin, sign: 1, offset: 0, torque_limit: 90}
    bfoot: {name: bfoot, sign: 1, offset: 0, torque_limit: 60}
    fthigh: {name: fthigh, sign: 1, offset: 0, torque_limit: 120}
    fshin: {name: fshin, sign: 1, offset: 0, torque_limit: 60}
    ffoot: {name: ffoot, sign: 1, offset: 0, torque_limit: 30}
  control_period: 0.05
  imu_mounting: [0, 0, 0]  # roll, pitch and yaw of the IMU in the body frame
  odom_velocity_frame: body
  odom_floor: 0  # odometry's z at the floor
safety:
  cost_window: 10
