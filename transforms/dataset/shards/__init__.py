"""Write, publish, verify and repair a dataset's Avro shards."""
