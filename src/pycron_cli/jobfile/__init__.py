"""Reads: TOML and crontabs into the model, with diagnostics and edits."""
