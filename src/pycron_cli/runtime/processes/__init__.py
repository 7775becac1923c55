"""Starting, watching, capturing and ending the processes of jobs."""
