<!-- A Unitree Go2 in primitive shapes, with the masses, lengths, ranges and torques that Unitree publishes.
     It is made to step quickly: its parts collide with the ground, and not with each other. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast" tolerance="1e-4"/>

  <default>
    <geom contype="0" conaffinity="1" friction="0.8" rgba="0.72 0.75 0.8 1"/>
    <joint axis="0 1 0" armature="0.01" damping="0.1"/>
    <motor ctrlrange="-23.7 23.7"/>
    <default class="hip"><joint axis="1 0 0" range="-1.047 1.047"/></default>
    <default class="front_thigh"><joint range="-1.571 3.491"/></default>
    <default class="rear_thigh"><joint range="-0.524 4.538"/></default>
    <default class="knee"><joint range="-2.723 -0.838"/><motor ctrlrange="-45.43 45.43"/></default>
    <default class="motor"><geom size="0.046" conaffinity="0"/></default>
    <default class="thigh"><geom type="capsule" size="0.016" fromto="0 0 0 0 0 -0.213"/></default>
    <default class="shin"><geom type="capsule" size="0.011" fromto="0 0 0 0 0 -0.2" conaffinity="0"/></default>
    <default class="foot"><geom size="0.022" pos="0 0 -0.213" rgba="0.2 0.22 0.26 1"/></default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="0"/>
    <body name="base" pos="0 0 0.45">
      <freejoint/>
      <inertial mass="6.92" pos="0.021 0 -0.005" diaginertia="0.0245 0.098 0.107"/>
      <geom name="trunk" type="box" size="0.19 0.047 0.057"/>
      <geom name="head" type="capsule" size="0.047" fromto="0.24 0 0.01 0.29 0 -0.04"/>

      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <joint name="FR_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="-0.005 -0.002 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="motor" pos="0 -0.08 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <joint name="FR_thigh_joint" class="front_thigh"/>
          <inertial mass="1.152" pos="-0.004 0.022 -0.033" diaginertia="0.0058 0.0058 0.001"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <joint name="FR_calf_joint" class="knee"/>
            <inertial mass="0.24" pos="0.006 0 -0.14" diaginertia="0.0015 0.0015 0.00005"/>
            <geom class="shin"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="FL_hip" pos="0.1934 0.0465 0">
        <joint name="FL_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="-0.005 0.002 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="motor" pos="0 0.08 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <joint name="FL_thigh_joint" class="front_thigh"/>
          <inertial mass="1.152" pos="-0.004 -0.022 -0.033" diaginertia="0.0058 0.0058 0.001"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" class="knee"/>
            <inertial mass="0.24" pos="0.006 0 -0.14" diaginertia="0.0015 0.0015 0.00005"/>
            <geom class="shin"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <joint name="RR_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="0.005 -0.002 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="motor" pos="0 -0.08 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <joint name="RR_thigh_joint" class="rear_thigh"/>
          <inertial mass="1.152" pos="-0.004 0.022 -0.033" diaginertia="0.0058 0.0058 0.001"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <joint name="RR_calf_joint" class="knee"/>
            <inertial mass="0.24" pos="0.006 0 -0.14" diaginertia="0.0015 0.0015 0.00005"/>
            <geom class="shin"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <joint name="RL_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="0.005 0.002 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="motor" pos="0 0.08 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <joint name="RL_thigh_joint" class="rear_thigh"/>
          <inertial mass="1.152" pos="-0.004 -0.022 -0.033" diaginertia="0.0058 0.0058 0.001"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" class="knee"/>
            <inertial mass="0.24" pos="0.006 0 -0.14" diaginertia="0.0015 0.0015 0.00005"/>
            <geom class="shin"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="FR_hip_joint"/>
    <motor joint="FR_thigh_joint"/>
    <motor joint="FR_calf_joint" class="knee"/>
    <motor joint="FL_hip_joint"/>
    <motor joint="FL_thigh_joint"/>
    <motor joint="FL_calf_joint" class="knee"/>
    <motor joint="RR_hip_joint"/>
    <motor joint="RR_thigh_joint"/>
    <motor joint="RR_calf_joint" class="knee"/>
    <motor joint="RL_hip_joint"/>
    <motor joint="RL_thigh_joint"/>
    <motor joint="RL_calf_joint" class="knee"/>
  </actuator>

  <keyframe>
    <key name="standing" qpos="0 0 0.29  1 0 0 0  0 0.9 -1.8  0 0.9 -1.8  0 0.9 -1.8  0 0.9 -1.8"/>
  </keyframe>
</mujoco>
