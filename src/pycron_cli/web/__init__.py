"""The same reports, for a browser."""
