"""Unexpected exceptions, in words that may be logged."""


def describe_fault(error: BaseException) -> str:
    """Its kind and where it was raised. Its own text is left out, as that may quote a secret."""
    words = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return (
        f"{words} in {trace.tb_frame.f_globals['__name__']}:{trace.tb_lineno}" if trace else words
    )


def root_cause(error: BaseException) -> BaseException:
    """The system's or TLS's own error, from under those that a library has wrapped it in."""
    inner: BaseException | None = error
    while inner and not isinstance(inner, OSError):
        inner = inner.__cause__ or inner.__context__
    return inner or error
