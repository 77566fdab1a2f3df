"""Snapshots on a topic."""
