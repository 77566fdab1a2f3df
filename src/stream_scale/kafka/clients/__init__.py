"""What we need from a Kafka client, and an adapter for each of two libraries."""
