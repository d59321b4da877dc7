"""Quantities, and what containers and pods request. No I/O."""
