"""Gates on order: spawned in threads, and where possible a little before their slot."""

import asyncio
import heapq
import math
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue

from pycron_cli.model.job import Job
from pycron_cli.model.state import Run
from pycron_cli.runtime.processes.children import Children
from pycron_cli.runtime.processes.gate import Gate, Gatekeeper
from pycron_cli.runtime.processes.pipes import Pipes
from pycron_cli.runtime.processes.recipe import StartError

NOTICE = 2.0  # how long before a slot the engine offers it

_LEAD, _LEAD_PER_JOB = 0.03, 0.0015
_KEPT_FOR = 1.0  # after its slot, while a cluster decides
_WORKERS = 2  # for jobs that are due. One is cheaper, and enough for those prepared ahead
_STALL = 0.02


class Order:
    """One wanted gate, from the request until its process has ended."""

    __slots__ = (
        "ended", "error", "exit", "gate", "job", "ready", "run", "settled", "timer", "unwanted",
    )  # fmt: skip

    def __init__(self, job: Job, run: Run) -> None:
        self.job = job
        self.run = run
        self.gate: Gate | None = None
        self.error: str | None = None
        self.settled = False
        self.unwanted = False
        self.exit: tuple[int | None, float | None] | None = None
        self.timer: asyncio.TimerHandle | None = None
        self.ready: Callable[[Order], None] | None = None
        self.ended: Callable[[int | None, float | None], None] | None = None

    def on_exit(self, status: int | None, cpu: float | None) -> None:
        self.exit = (status, cpu)
        if self.ended:
            self.ended(status, cpu)


class Spawner:
    def __init__(self, gatekeeper: Gatekeeper, pipes: Pipes, children: Children) -> None:
        self.most_prepared = 1000
        self._gatekeeper = gatekeeper
        self._pipes = pipes
        self._children = children
        self._loop = asyncio.get_running_loop()
        self._offers: list[tuple[float, str]] = []  # a heap, by when they are due
        self._orders: dict[str, Order] = {}  # offered or prepared, by run
        self._prepared: deque[Order] = deque()
        self._urgent: deque[Order] = deque()
        self._ahead: deque[Order] = deque()
        self._bell: SimpleQueue[None] = SimpleQueue()  # rung once for each queued order
        self._done: deque[Order] = deque()
        self._outstanding = self._finished = self._workers = 0
        self._watching = False

    def offer(self, job: Job, run: Run) -> None:
        # An env_file is read at each start, and another job may be writing it until then.
        if not job.env_file:
            self._orders[run.id] = Order(job, run)
            heapq.heappush(self._offers, (run.due, run.id))

    def tend(self, now: float) -> float:
        """Prepare what is nearly due, and drop what was not wanted. Says when to call again."""
        while self._prepared and not self._still_useful(self._prepared[0], now):
            if order := self._orders.pop(self._prepared.popleft().run.id, None):
                self.discard(order)
        lead = _LEAD + _LEAD_PER_JOB * len(self._orders)
        while self._offers and self._offers[0][0] - lead <= now:
            run_id = heapq.heappop(self._offers)[1]
            if run_id in self._orders and len(self._prepared) < self.most_prepared:
                self._prepared.append(self._submit(self._orders[run_id], self._ahead))
            else:
                self._orders.pop(run_id, None)
        next_offer = self._offers[0][0] - lead if self._offers else math.inf
        next_expiry = self._prepared[0].run.due + _KEPT_FOR if self._prepared else math.inf
        return min(next_offer, next_expiry)

    def obtain(self, job: Job, run: Run) -> Order:
        """The prepared order, if it is good. Else a new one: set `ready` to hear when it is."""
        order = self._orders.pop(run.id, None)
        if order and not order.settled:
            self._collect()
        if order and order.settled and order.gate and not order.exit and order.job is job:
            order.run = run
            return order
        if order:
            self.discard(order)
        return self._submit(Order(job, run), self._urgent)

    def discard_all(self) -> None:
        while self._orders:
            self.discard(self._orders.popitem()[1])

    def _still_useful(self, order: Order, now: float) -> bool:
        return order.run.id in self._orders and -2 * NOTICE < now - order.run.due < _KEPT_FOR

    def discard(self, order: Order) -> None:
        order.unwanted = True
        if order.settled and order.gate:
            order.gate.abandon()
            self._pipes.close(order.gate.pipe, reusable=False)

    def _submit(self, order: Order, queue: deque[Order]) -> Order:
        self._children.expect()
        self._outstanding += 1
        queue.append(order)
        self._bell.put(None)
        if not self._workers or len(self._urgent) == _WORKERS:
            self._add_worker()
        if not self._watching and self._outstanding > 1:
            self._watching = True
            self._loop.call_later(_STALL, self._watch_for_stall, self._finished)
        return order

    def _watch_for_stall(self, finished_before: int) -> None:
        """A spawn can hang, say on a dead mount, and must not take the queue with it."""
        self._collect()
        self._watching = bool(self._urgent or self._ahead)
        if self._watching:
            if self._finished == finished_before:
                self._add_worker()
            self._loop.call_later(_STALL, self._watch_for_stall, self._finished)

    def _add_worker(self) -> None:
        self._workers += 1
        threading.Thread(target=self._work, args=[self._workers > 1], daemon=True).start()

    def _work(self, temporary: bool) -> None:
        while True:
            try:
                self._bell.get(block=not temporary)
            except Empty:
                return
            try:
                order, urgent = self._urgent.popleft(), True
            except IndexError:
                order, urgent = self._ahead.popleft(), False
            try:
                if not order.unwanted:
                    order.gate = self._gatekeeper.spawn(order.job, order.run)
            except StartError as error:
                order.error = str(error)
            self._done.append(order)
            if urgent or not self._ahead:  # else the stall watch collects them in batches
                self._loop.call_soon_threadsafe(self._collect)

    def _collect(self) -> None:
        while self._done:
            order = self._done.popleft()
            self._outstanding -= 1
            self._finished += 1
            order.settled = True
            self._children.claim(order.gate.pid if order.gate else None, order.on_exit)
            if order.unwanted:
                self.discard(order)
            elif order.ready:
                order.ready(order)
