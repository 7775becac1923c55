"""systemd timers and their services, as jobs."""
