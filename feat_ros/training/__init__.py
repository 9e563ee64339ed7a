"""The training loop, run folders, export and evaluation."""
