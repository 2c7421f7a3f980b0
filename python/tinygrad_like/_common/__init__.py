"""What the ops, layers and optimizers that are written in Python have in common."""
