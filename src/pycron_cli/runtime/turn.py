"""The outcome of one turn of the scheduler."""

from msgspec import Struct

from pycron_cli.model.effects import Answer
from pycron_cli.model.records import Record


class Turn(Struct):
    """What one turn has committed, for the parts that show, count and send it."""

    records: list[Record] = []
    answers: list[Answer] = []
    wake: float = 0.0  # when the next turn is due, unless an event comes first
