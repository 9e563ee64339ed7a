# A Unitree Go2 behind ros2_control, set up as in go2_ros2_control.yaml. docs/go2.md takes you through it.
robot: hardware
policy: go2
hardware:
  topics:
    joint_states: /joint_states
    imu: /imu_sensor_broadcaster/imu
    targets: /position_controller/commands
    kp: /kp_controller/commands
    kd: /kd_controller/commands
  # In the order of the three controllers' `joints`. Each also takes name, sign and offset. Limits are in N·m.
  joints:
    FR_hip_joint: {torque_limit: 23.5}
    FR_thigh_joint: {torque_limit: 23.5}
    FR_calf_joint: {torque_limit: 35}
    FL_hip_joint: {torque_limit: 23.5}
    FL_thigh_joint: {torque_limit: 23.5}
    FL_calf_joint: {torque_limit: 35}
    RR_hip_joint: {torque_limit: 23.5}
    RR_thigh_joint: {torque_limit: 23.5}
    RR_calf_joint: {torque_limit: 35}
    RL_hip_joint: {torque_limit: 23.5}
    RL_thigh_joint: {torque_limit: 23.5}
    RL_calf_joint: {torque_limit: 35}
  control_period: 0.02
  imu_mounting: [0, 0, 0]  # roll, pitch and yaw of the IMU in the body frame
safety:
  # The task's limit on steps over 20 N·m is a mean over all commands. Held at full speed, go2 passes it.
  cost_budget: {torque: 0.3}
