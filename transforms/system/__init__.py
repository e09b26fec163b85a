"""Storage, text files, subprocesses and worker processes."""
