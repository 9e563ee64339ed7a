# For the robot's controller_manager. It matches hardware.yaml; keep the joints in the same order in both.
controller_manager:
  ros__parameters:
    update_rate: 200
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    imu_sensor_broadcaster:
      type: imu_sensor_broadcaster/IMUSensorBroadcaster
    effort_controller:
      type: forward_command_controller/ForwardCommandController

imu_sensor_broadcaster:
  ros__parameters:
    sensor_name: imu
    frame_id: imu_link

effort_controller:
  ros__parameters:
    interface_name: effort
    joints: [bthigh, bshin, bfoot, fthigh, fshin, ffoot]
