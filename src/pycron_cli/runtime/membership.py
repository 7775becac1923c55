"""Joining a cluster. One machine alone loads none of this."""

import os
from collections.abc import Callable

from pycron_cli.cluster.client import EtcdClient
from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.gateway import filled_in
from pycron_cli.cluster.ledger import ClusterLedger
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.engine import EngineView
from pycron_cli.model.config import Cluster, Config
from pycron_cli.model.ledger import Ledger
from pycron_cli.model.notices import ClockStep
from pycron_cli.model.records import Notice
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.identity import new_id, node_name
from pycron_cli.runtime.turn import Turn
from pycron_cli.store.database import Saved
from pycron_cli.store.folder import StoreError
from pycron_cli.store.journal import Journal


async def join_cluster(
    cluster: Cluster,
    config: Config,
    saved: Saved,
    journal: Journal,
    local: Ledger,
    jobs: EngineView,
    driver: Driver,
    fence: Callable[[float], None],
) -> tuple[ClusterLedger, EtcdClient]:
    logged = saved.receipts if "identity" in saved.meta else None
    identity = saved.meta.setdefault("identity", os.urandom(8).hex().encode())
    journal.save("meta", "identity", identity)
    journal.commit()
    try:
        cluster, node = filled_in(cluster, config.folder), node_name(config)
        mirror = Mirror(cluster.name, node)
        ledger = ClusterLedger(config, mirror, local, journal, jobs, logged, saved.seen, new_id)
        client = EtcdClient(
            cluster, node, identity.decode(), ledger, driver.turn, driver.note, fence
        )
        await client.connect()
    except EtcdError as error:
        raise StoreError(str(error)) from None

    def after_turn(turn: Turn) -> None:
        if any(isinstance(r, Notice) and isinstance(r.body, ClockStep) for r in turn.records):
            client.rejoin()
        client.send_claims()

    driver.observe("cluster", after_turn)
    return ledger, client
