"""pycron: a cron replacement that settles every slot exactly once."""

__version__ = "0.2.0"
