"""The loopback proxy through which playbooks reach the API server."""
