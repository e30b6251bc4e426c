"""The operator's own requests to the API server."""
