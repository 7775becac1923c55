"""Each feature through its commands: on a small input, a usual one and ten times that.

A figure that is well over ten times the usual one has grown faster than its work.
"""

import random
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks import workflows
from benchmarks.frame import report, sized, take_turns
from benchmarks.inputs import write_crontab, write_timers
from benchmarks.race import LOG_LINES
from benchmarks.receiver import receiver
from benchmarks.tools import cpu_seconds, pycron_ms, until, workspace


def growth(title, measure, small, usual, rounds=2):
    """`measure` takes a size, and gives milliseconds by name."""
    sizes = {f"{size:,}": size for size in sized((small, usual, usual * 10), (small,))}
    samples = take_turns(sizes, measure, rounds)
    for name in samples[f"{small:,}"][0]:
        figures = {size: [row[name] for row in rows] for size, rows in samples.items()}
        report(f"{name}, by {title}", figures, "ms", [f"{usual:,}"])


def each_timed(folder, *commands):
    return {words: pycron_ms(folder, words) for words in commands}


@contextmanager
def daemon(folder):
    """Gives a function that tells the CPU time used since it started, in ms."""
    pycron_ms(folder, "start")
    pid = int((folder / "state/pid").read_text())
    before = cpu_seconds(pid)
    yield lambda: (cpu_seconds(pid) - before) * 1000


def importing():
    def measure(write, count):
        with workspace() as folder:
            write(folder / "root", count)
            words = "import --root root -o jobs.toml"
            return each_timed(folder, words, f"{words} --append")

    growth("crontab lines", partial(measure, write_crontab), 10, 1000)
    growth("timers", partial(measure, write_timers), 3, 100)


def workflow():
    """One slot goes well. In the next the first job fails, so `why` has the chain to climb."""

    def measure(shape, size):
        with workspace() as folder:
            workflows.pycron(folder, shape(size), "test ! -e broken", trigger="")
            with daemon(folder):
                times = each_timed(folder, "trigger j0 --wait-all")
                (folder / "broken").touch()
                pycron_ms(folder, "trigger j0 --wait-all", statuses=[1])
                times |= each_timed(folder, "check", "graph", "graph --format dot", "status")
                return times | {
                    f"{name} LAST": pycron_ms(folder, f"{name} j{size - 1}")
                    for name in ("why", "status")
                }

    shapes = (workflows.in_a_row, workflows.at_random, workflows.all_into_one)
    for shape in shapes[: sized(None, 1)]:
        growth(f"jobs {shape.__name__.replace('_', ' ')}", partial(measure, shape), 5, 100, 1)


def backfill():
    def measure(slots):
        first = datetime(2020, 1, 1, tzinfo=UTC)
        last = first + timedelta(hours=slots - 1)
        words = f"backfill j0 --from {first.isoformat()} --until {last.isoformat()}"
        with workspace() as folder:
            workflows.pycron(folder, workflows.in_a_row(2), "true", 'every = "1h"')
            with daemon(folder):
                return {
                    "backfill --dry-run": pycron_ms(folder, f"{words} --dry-run"),
                    "backfill --wait": pycron_ms(folder, f"{words} --wait"),
                    "backfill with nothing left": pycron_ms(folder, words),
                }

    growth("slots, with a follower", measure, 3, 100, 1)


def outbox():
    def measure(count):
        jobs = "".join(f'[jobs.j{n}]\ncommand = "false"\nnotify = "hook"\n' for n in range(count))
        with workspace() as folder, receiver() as hook:
            (folder / "jobs.toml").write_text(hook.notifier + jobs)
            with daemon(folder) as cpu_ms:
                began = time.perf_counter()
                pycron_ms(folder, "trigger j*")
                until(lambda: hook.alerts >= count)
                took = (time.perf_counter() - began) * 1000
                return {"Until every alert has arrived": took, "The scheduler's CPU": cpu_ms()}

    growth("jobs that fail together", measure, 3, 100, 1)


def masking():
    def measure(secrets, megabytes):
        rng = random.Random(secrets)
        flood = f"yes '{LOG_LINES['accented']}' $S0 | head -c {megabytes}000000"
        keys = "".join(f'secrets.S{n} = "secret{n}"\n' for n in range(secrets))
        with workspace() as folder:
            for n in range(secrets):
                (folder / f"secret{n}").write_text(rng.randbytes(16).hex())
            (folder / "jobs.toml").write_text(f'[jobs.a]\ncommand = "{flood}"\n{keys}')
            with daemon(folder):
                return each_timed(folder, "trigger a --wait --raw")

    growth("secrets, in 10 MB", lambda count: measure(count, sized(10, 1)), 1, 5)
    growth("MB, with a secret on each line", partial(measure, 5), 1, 10)


def max_memory():
    seconds = sized(2, 0.2)

    def measure(count):
        job = 'command = "printf x >> started; sleep 60 | cat"\nmax_memory = "1GB"\n'
        with workspace() as folder:
            (folder / "jobs.toml").write_text("".join(f"[jobs.j{n}]\n{job}" for n in range(count)))
            (started := folder / "started").touch()
            with daemon(folder) as cpu_ms:
                pycron_ms(folder, "trigger j*")
                until(lambda: started.stat().st_size == count)
                before = cpu_ms()
                time.sleep(seconds)
                return {"CPU for each second of watching": (cpu_ms() - before) / seconds}

    growth("running jobs of three processes", measure, 1, 10, 1)
