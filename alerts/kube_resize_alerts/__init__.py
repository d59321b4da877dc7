"""Prometheus alert rules, built from the metric catalogue."""
