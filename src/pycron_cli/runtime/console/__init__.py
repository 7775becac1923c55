"""A scheduler's own standard output."""
