rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    format_version: '2'
    policy: d7d7b2c97bbd
  duration:
    nanoseconds: 1957229957
  files:
  - duration:
      nanoseconds: 1957229957
    message_count: 867
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1799080797251779160
  message_count: 867
  relative_file_paths:
  - bag_0.mcap
  ros_distro: ''
  starting_time:
    nanoseconds_since_epoch: 1799080797251779160
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 123
    topic_metadata:
      name: /sim/commands
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64MultiArray
      type_description_hash: RIHS01_1025ddc6b9552d191f89ef1a8d2f60f3d373e28b283d8891ddcc974e8c55397f
  - message_count: 124
    topic_metadata:
      name: /sim/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 124
    topic_metadata:
      name: /sim/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 124
    topic_metadata:
      name: /sim/odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 124
    topic_metadata:
      name: /noisy/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 124
    topic_metadata:
      name: /noisy/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 124
    topic_metadata:
      name: /noisy/odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  version: 8
