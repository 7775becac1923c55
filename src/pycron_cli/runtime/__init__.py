"""Acts: the loop, the clock, processes, the control socket, delivery and metrics."""
