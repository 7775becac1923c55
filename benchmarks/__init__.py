"""pycron against its peers, and against its own targets. See docs/performance.md."""
