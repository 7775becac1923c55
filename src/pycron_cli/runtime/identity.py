"""Who this scheduler is, in records and in jitter."""

import os

from pycron_cli.model.alerts import Origin
from pycron_cli.model.config import Config
from pycron_cli.model.text import with_variables
from pycron_cli.store.identity import is_usual_place


def node_name(config: Config) -> str:
    named = config.cluster and with_variables(config.cluster.node or "", os.environ)
    return named or os.environ.get("PYCRON_NODE") or os.uname().nodename


def jitter_seed(config: Config) -> str:
    """The nodes of a cluster must agree on when a slot is due; separate machines should not."""
    return with_variables(config.cluster.name, os.environ) if config.cluster else node_name(config)


def new_id() -> str:
    return os.urandom(6).hex()


def origin_of(config: Config, folder: str) -> Origin:
    options = ("--state-dir", folder) * (not is_usual_place(folder))
    return Origin(node_name(config), ("-c", config.source.path, *config.source.options, *options))
