"""The metric catalogue, the PromQL that reads it, and the collector that fills it."""
