"""Model storage, training checkpoints and test-split leakage checks."""
