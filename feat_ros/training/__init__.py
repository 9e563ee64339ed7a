"""The training loop, run folders, export, brakes and learning on the robot."""
