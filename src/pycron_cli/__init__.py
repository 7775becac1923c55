"""pycron: a cron replacement that settles every slot exactly once."""

__version__ = "0.1.0"
