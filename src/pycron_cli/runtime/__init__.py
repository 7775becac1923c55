"""Connects the parts into a running scheduler. Start reading at `scheduler`."""
