"""Crontabs in each dialect, read into the tables that a TOML jobfile would have."""
