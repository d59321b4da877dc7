"""The resize rules. No I/O: time is an argument."""
