"""Joining a cluster. One machine alone loads none of this."""

import math
import os
import time
from collections.abc import Callable

from pycron_cli.cluster.client import EtcdClient
from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.exchange import Exchange
from pycron_cli.cluster.gateway import filled_in
from pycron_cli.cluster.ledger import ClusterLedger
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.engine import EngineView
from pycron_cli.model.config import Cluster, Config
from pycron_cli.model.control import OTHER_NODES, AskNodes, NodeAnswer
from pycron_cli.model.ledger import Ledger
from pycron_cli.model.notices import ClockStep
from pycron_cli.model.records import Notice
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.identity import new_id, node_name
from pycron_cli.runtime.turn import Turn
from pycron_cli.store.database import Saved
from pycron_cli.store.folder import StoreError
from pycron_cli.store.history import History
from pycron_cli.store.journal import Journal
from pycron_cli.store.questions import Answerer
from pycron_cli.system.tasks import in_thread

_LIST_EVERY = 600.0


async def join_cluster(
    cluster: Cluster,
    config: Config,
    saved: Saved,
    journal: Journal,
    local: Ledger,
    jobs: EngineView,
    driver: Driver,
    fence: Callable[[float], None],
    history: History,
) -> "tuple[ClusterLedger, EtcdClient, Peers]":
    logged = saved.receipts if "identity" in saved.meta else None
    identity = saved.meta.setdefault("identity", os.urandom(8).hex().encode())
    journal.save("meta", "identity", identity)
    journal.commit()
    try:
        cluster, node = filled_in(cluster, config.folder), node_name(config)
        mirror = Mirror(cluster.name, node)
        ledger = ClusterLedger(config, mirror, local, journal, jobs, logged, saved.seen, new_id)
        client = EtcdClient(
            cluster,
            node,
            identity.decode(),
            ledger,
            driver.turn,
            driver.note,
            fence,
            Answerer(history).answer,
        )
        await client.connect()
    except EtcdError as error:
        raise StoreError(str(error)) from None

    def after_turn(turn: Turn) -> None:
        if any(isinstance(r, Notice) and isinstance(r.body, ClockStep) for r in turn.records):
            client.rejoin()
        client.send_claims()

    driver.observe("cluster", after_turn)
    return ledger, client, Peers(node, mirror, client.exchange)


class Peers:
    """Puts a command's questions to the other nodes."""

    def __init__(self, node: str, mirror: Mirror, exchange: Exchange) -> None:
        self._node, self._mirror, self._exchange = node, mirror, exchange
        self._writers: set[str] = set()
        self._listed_at, self._listed_among = -math.inf, set[str]()

    async def ask(self, request: AskNodes) -> list[NodeAnswer]:
        """A node that has gone may hold records too, so it is named, and not waited for."""
        members = set(self._mirror.members)
        if members != self._listed_among or time.monotonic() - self._listed_at > _LIST_EVERY:
            self._writers = await in_thread(self._mirror.writers)
            self._listed_at, self._listed_among = time.monotonic(), members
        nodes = set(members | self._writers if request.nodes is None else request.nodes) - {
            self._node
        }
        live = nodes & members
        answers = await self._exchange.ask(live, request.question) if live else {}
        unjoined = [OTHER_NODES] * (not members)
        return [NodeAnswer(node, answers.get(node)) for node in sorted(nodes) or unjoined]
