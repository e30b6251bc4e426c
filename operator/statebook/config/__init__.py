"""Reads watches.yaml and CRD files into frozen values."""
