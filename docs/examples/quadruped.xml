<mujoco model="quadruped">
  <option timestep="0.005" integrator="implicitfast"/>
  <visual>
    <headlight ambient="0.4 0.4 0.4"/>
  </visual>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.85 0.85 0.85" rgb2="0.6 0.65 0.7" width="64" height="64"/>
    <material name="tiles" texture="tiles" texuniform="true"/>
  </asset>

  <default>
    <!-- The robot's shapes touch the floor, and not each other. -->
    <geom type="capsule" size="0.02" contype="1" conaffinity="0" rgba="0.9 0.5 0.2 1"/>
    <joint axis="0 1 0" range="-60 60" damping="0.2" armature="0.01"/>
    <!-- An action is each joint's wanted angle, in radians. -->
    <position kp="15" kv="0.3" ctrlrange="-0.8 0.8" forcerange="-8 8"/>
    <default class="thigh">
      <geom fromto="0 0 0  -0.07 0 -0.12"/>
    </default>
    <default class="shin">
      <geom fromto="0 0 0  0.07 0 -0.12" size="0.016"/>
    </default>
  </default>

  <worldbody>
    <light pos="0 0 3" dir="0 0.3 -1" directional="true"/>
    <geom type="plane" size="0 0 1" conaffinity="1" material="tiles" rgba="1 1 1 1"/>
    <body name="trunk" pos="0 0 0.28">
      <freejoint/>
      <camera name="track" mode="trackcom" pos="0.3 -1.2 0.3" xyaxes="4 1 0  0 1 4"/>
      <geom type="box" size="0.2 0.08 0.035" mass="3" rgba="0.2 0.4 0.7 1"/>
      <body pos="0.16 0.1 0">
        <joint name="front_left_hip"/>
        <geom class="thigh"/>
        <body pos="-0.07 0 -0.12">
          <joint name="front_left_knee"/>
          <geom class="shin"/>
        </body>
      </body>
      <body pos="0.16 -0.1 0">
        <joint name="front_right_hip"/>
        <geom class="thigh"/>
        <body pos="-0.07 0 -0.12">
          <joint name="front_right_knee"/>
          <geom class="shin"/>
        </body>
      </body>
      <body pos="-0.16 0.1 0">
        <joint name="back_left_hip"/>
        <geom class="thigh"/>
        <body pos="-0.07 0 -0.12">
          <joint name="back_left_knee"/>
          <geom class="shin"/>
        </body>
      </body>
      <body pos="-0.16 -0.1 0">
        <joint name="back_right_hip"/>
        <geom class="thigh"/>
        <body pos="-0.07 0 -0.12">
          <joint name="back_right_knee"/>
          <geom class="shin"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position joint="front_left_hip"/>
    <position joint="front_left_knee"/>
    <position joint="front_right_hip"/>
    <position joint="front_right_knee"/>
    <position joint="back_left_hip"/>
    <position joint="back_left_knee"/>
    <position joint="back_right_hip"/>
    <position joint="back_right_knee"/>
  </actuator>
</mujoco>
