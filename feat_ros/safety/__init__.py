"""The gate, the stops, sensor health, the counts and the doctor. Time is an argument, and nothing here needs ROS."""
