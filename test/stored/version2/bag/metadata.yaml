rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    format_version: '2'
    policy: ff53e49a169f
    settings: '{"sigma":0.6,"gain_error":0.0,"offset_error":0.0,"dropout":0.0,"delay":0.0,"mass":1.0,"friction":1.0,"strength":1.0,"joint_position_noise":0.0,"joint_velocity_noise":0.0,"gyro_noise":0.0,"orientation_noise":0.0,"odometry_noise":0.0,"payload":0.0,"joint_strength":0.0,"joint_friction":0.0,"joint_damping":1.0,"push":0.0,"roughness":0.0,"robot":"sim","policy":"cpo","brake":null,"shield":"false","train":"false","method":null,"steps":null,"out":null,"resume":false,"lockstep":true,"duration":0.5,"seed":0,"config":null,"namespace":"","record":"bag","summary":"summary.json","view":false,"view_host":"127.0.0.1","view_port":8080,"discovery":"localhost","use_sim_time":false,"cmd_vel_stamped":false,"accept_policies":false,"despite_scores":null,"hardware":{"topics":{"joint_states":"/joint_states","imu":"/imu_sensor_broadcaster/imu","odom":"/odom","commands":"/effort_controller/commands","targets":"/position_controller/commands","kp":"/kp_controller/commands","kd":"/kd_controller/commands"},"clocks":{"joint_states":null,"imu":null,"odom":null},"joints":{},"control_period":null,"imu_mounting":[0.0,0.0,0.0],"odom_velocity_frame":"body","odom_floor":0.0},"safety":{"timeout_periods":1.8,"least_timeout":0.09,"max_age":0.1,"monitor_timeout":0.075,"ease_in":0.5,"joint_margin":0.7,"hard_limits":[],"cost_window":10.0,"cost_budget":null,"arm_pose_tolerance":0.5,"arm_tilt_tolerance":0.3,"rest_speed":0.1,"rest_joint_speed":1.0},"adaptation":{"seconds":60.0,"rounds":3},"training":{}}'
  duration:
    nanoseconds: 1246587420
  files:
  - duration:
      nanoseconds: 1246587420
    message_count: 504
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1799080770954055438
  message_count: 504
  relative_file_paths:
  - bag_0.mcap
  ros_distro: ''
  starting_time:
    nanoseconds_since_epoch: 1799080770954055438
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 49
    topic_metadata:
      name: /sim/commands
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64MultiArray
      type_description_hash: RIHS01_1025ddc6b9552d191f89ef1a8d2f60f3d373e28b283d8891ddcc974e8c55397f
  - message_count: 54
    topic_metadata:
      name: /sim/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 54
    topic_metadata:
      name: /sim/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 54
    topic_metadata:
      name: /sim/odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 54
    topic_metadata:
      name: /noisy/joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 54
    topic_metadata:
      name: /noisy/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 54
    topic_metadata:
      name: /noisy/odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 54
    topic_metadata:
      name: /policy/command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 6
    topic_metadata:
      name: /safety/cost
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
  - message_count: 47
    topic_metadata:
      name: /safety/period
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64MultiArray
      type_description_hash: RIHS01_1025ddc6b9552d191f89ef1a8d2f60f3d373e28b283d8891ddcc974e8c55397f
  - message_count: 6
    topic_metadata:
      name: /diagnostics
      offered_qos_profiles: ''
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: RIHS01_5a8a36efb05fb25070fa0fb3810290c0e6cd4862b54a8fb975a1ee8dc55a333e
  - message_count: 5
    topic_metadata:
      name: /rosout
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: rcl_interfaces/msg/Log
      type_description_hash: RIHS01_e28ce254ca8abc06abf92773b74602cdbf116ed34fbaf294fb9f81da9f318eac
  - message_count: 2
    topic_metadata:
      name: /safety/violations
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: std_msgs/msg/UInt64
      type_description_hash: RIHS01_fbdc52018fc13755dce18024d1a671c856aa8b4aaf63adfb095b608f98e8c943
  - message_count: 4
    topic_metadata:
      name: /safety/shielded
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: std_msgs/msg/UInt64
      type_description_hash: RIHS01_fbdc52018fc13755dce18024d1a671c856aa8b4aaf63adfb095b608f98e8c943
  - message_count: 4
    topic_metadata:
      name: /safety/state
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 1
    topic_metadata:
      name: /safety/settings
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 1
    topic_metadata:
      name: /safety/summary
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 1
    topic_metadata:
      name: /policy/version
      offered_qos_profiles: '- {history: 1, depth: 1, reliability: 1, durability:
        1, deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness: 1,
        liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions:
        false}'
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  version: 8
