"""The test kit for operator authors."""
