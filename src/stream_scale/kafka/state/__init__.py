"""What a learning group keeps in Kafka."""
