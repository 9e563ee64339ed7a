"""What runs on the robot, as plain objects: time is always an argument."""
