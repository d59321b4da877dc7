"""The Kubernetes API: connection, list and watch, and the fields we decode."""
