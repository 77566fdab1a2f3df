"""Records in Confluent's wire format. Needs the `registry` extra."""
