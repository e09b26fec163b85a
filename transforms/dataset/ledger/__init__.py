"""The commit log: paper-to-shard assignments (plans), their index, and shard commit markers."""
