"""The worker: a member of a consumer group that scales or learns, exactly once."""
