"""The published baseline: a byte-level T5 corrector. It requires the `byt5` optional extra."""
