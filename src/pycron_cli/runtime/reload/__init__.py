"""Bringing the jobfile into a running scheduler."""
