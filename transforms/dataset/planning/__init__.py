"""Assignment of submissions to shards, recorded as plans in the commit log."""
