"""Where a corpus lies: a folder, or a bucket on S3."""
