"""The admission and conversion webhooks: one TLS server, its certificate and its registration."""
