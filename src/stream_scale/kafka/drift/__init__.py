"""Drift monitoring on a topic."""
