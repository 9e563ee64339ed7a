# Fitted to 4 s of motion. On a part that was not fitted, the error of a 0.15 s prediction is 0.000 of the signals'
# spread, where the model as it is has 0.000.
# No recording tells of the ground and the pushes to come. A sensor's gain and offset are not fitted.
# Each motor's strength: bthigh 1.00, bshin 1.00, bfoot 1.00, fthigh 1.00, fshin 1.00, ffoot 1.00.
mass: [0.964, 1.04]  # best 1
payload: [-0.924, 0.924]  # best 2.62e-14
friction: [0.85, 1.15]  # best 1
joint_damping: [0.925, 1.08]  # best 1
joint_friction: [0, 0.72]  # best 0
delay: [0, 0.0018]  # best 3.74e-16
strength: [0.97, 1.03]  # best 1
joint_strength: [0, 0]  # best 7.77e-15
sigma: [0.0155, 0.0233]  # best 0.0194
joint_position_noise: [0.000454, 0.000681]  # best 0.000568
joint_velocity_noise: [0.0105, 0.0157]  # best 0.0131
orientation_noise: [0.000124, 0.000186]  # best 0.000155
gyro_noise: [0.00295, 0.00442]  # best 0.00368
odometry_noise: [0.00168, 0.00253]  # best 0.00211
