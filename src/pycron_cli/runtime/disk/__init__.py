"""Looking after the state folder: flushing, retention, repair, and saying when it fails."""
