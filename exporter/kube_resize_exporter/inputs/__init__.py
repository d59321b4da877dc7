"""What feeds the cluster state: watches, a single list, or a saved file."""
