"""When: cron grammar, zones and intervals. Pure: an instant in, the next instant out."""
