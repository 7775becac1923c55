"""Exit statuses, and the error that chooses one."""

FAILED, USAGE, NOT_RUNNING = 1, 2, 3


class CommandError(Exception):
    """Ends a command with this message and exit status."""

    def __init__(self, message: str, status: int = USAGE) -> None:
        super().__init__(message)
        self.status = status
