"""Telling the world, by notifier and ping. None of it is on the scheduling path."""
