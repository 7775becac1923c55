"""The scheduler's side of its jobs' processes, which keepers run for it."""
