"""All pods and nodes, the counters, and the snapshot that every output reads. No I/O."""
