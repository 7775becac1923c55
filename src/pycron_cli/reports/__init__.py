"""Explains: history, statistics, why and simulate."""
