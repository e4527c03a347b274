"""Metrics, their levels and their intervals."""
