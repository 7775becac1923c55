"""Decides: slots, overlap, pools, retries and alerts. Pure: events in, actions out."""
