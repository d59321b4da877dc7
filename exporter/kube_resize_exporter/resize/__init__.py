"""One pod's resize, from request to outcome. No I/O: time is an argument."""
