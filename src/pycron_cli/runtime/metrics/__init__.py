"""`/metrics` and `/healthz`."""
