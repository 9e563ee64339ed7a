# For a Go2's controller_manager. It matches go2_hardware.yaml; keep the joints in the same order in both.
# ROS parameters files take no YAML aliases, so the list is written three times.
controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    imu_sensor_broadcaster:
      type: imu_sensor_broadcaster/IMUSensorBroadcaster
    position_controller:
      type: forward_command_controller/ForwardCommandController
    kp_controller:
      type: forward_command_controller/ForwardCommandController
    kd_controller:
      type: forward_command_controller/ForwardCommandController

imu_sensor_broadcaster:
  ros__parameters:
    sensor_name: imu_sensor  # as the robot's URDF names it
    frame_id: imu

position_controller:
  ros__parameters:
    interface_name: position
    joints:
      - FR_hip_joint
      - FR_thigh_joint
      - FR_calf_joint
      - FL_hip_joint
      - FL_thigh_joint
      - FL_calf_joint
      - RR_hip_joint
      - RR_thigh_joint
      - RR_calf_joint
      - RL_hip_joint
      - RL_thigh_joint
      - RL_calf_joint

kp_controller:
  ros__parameters:
    interface_name: kp
    joints:
      - FR_hip_joint
      - FR_thigh_joint
      - FR_calf_joint
      - FL_hip_joint
      - FL_thigh_joint
      - FL_calf_joint
      - RR_hip_joint
      - RR_thigh_joint
      - RR_calf_joint
      - RL_hip_joint
      - RL_thigh_joint
      - RL_calf_joint

kd_controller:
  ros__parameters:
    interface_name: kd
    joints:
      - FR_hip_joint
      - FR_thigh_joint
      - FR_calf_joint
      - FL_hip_joint
      - FL_thigh_joint
      - FL_calf_joint
      - RR_hip_joint
      - RR_thigh_joint
      - RR_calf_joint
      - RL_hip_joint
      - RL_thigh_joint
      - RL_calf_joint
