"""The stored form of a scaler. docs/snapshots.md describes the format."""
