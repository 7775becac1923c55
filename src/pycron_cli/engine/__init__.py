"""Decides: slots, overlap, pools, retries and alerts. Pure: events in, decisions out.

These two names are the whole door. The events and effects are in `model`.
"""

from pycron_cli.engine.engine import Engine
from pycron_cli.engine.view import EngineView

__all__ = ["Engine", "EngineView"]
