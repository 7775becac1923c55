"""Converting crontabs, anacrontabs and systemd timers into a jobfile."""
