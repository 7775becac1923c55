"""Generates the man pages and shell completions from the command tree."""
