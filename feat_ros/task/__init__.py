"""What a robot is and must do: signals, observation, reward, constraints, sensor faults and the manifest."""
