"""Runs: the keeper, a small process that is the parent of every job and outlives its scheduler."""
