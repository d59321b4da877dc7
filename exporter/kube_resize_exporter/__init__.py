"""Follows in-place pod resizes and publishes them to Prometheus."""
