"""JSON messages and JSON Lines files."""
