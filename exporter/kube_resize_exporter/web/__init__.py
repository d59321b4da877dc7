"""The HTTP server: routes, the status page, TLS and authorisation."""
