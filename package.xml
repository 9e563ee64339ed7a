<?xml version="1.0"?>
<package format="3">
  <name>feat_ros</name>
  <version>0.2.0</version>
  <description>Constrained policies (CPO, FEAT), from training in MuJoCo to a running ROS 2 robot</description>
  <maintainer email="maintainers@feat-ros.example">feat_ros maintainers</maintainer>
  <license>MIT</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- The other Python libraries are in setup.py: distributions lack them, or carry older versions. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>python3-pytest-rerunfailures</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
