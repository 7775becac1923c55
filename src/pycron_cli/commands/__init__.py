"""Shows: the command line, a file per group of commands."""
