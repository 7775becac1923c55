"""The nouns: jobs, settings, state and records. Pure data."""
