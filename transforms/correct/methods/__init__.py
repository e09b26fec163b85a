"""The correction methods, their registry and their training."""
