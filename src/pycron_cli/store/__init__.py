"""Remembers: the run log, output files and the state that a restart needs."""
