"""Settings, errors, files and rotations."""
