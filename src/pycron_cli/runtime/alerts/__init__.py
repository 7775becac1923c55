"""Telling the world: notifiers, pings and metrics. None of it is on the scheduling path."""
