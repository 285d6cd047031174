"""Records, file readers, shards, versions, the journal and SQL."""
