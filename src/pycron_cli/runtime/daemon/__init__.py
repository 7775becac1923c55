"""The scheduler as a process: launching, stopping, restarting, and service managers."""
