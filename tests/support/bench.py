"""The engine alone on a virtual clock, which starts at 12:00 on 4 January 2027."""

from copy import deepcopy
from itertools import count

from pycron_cli.engine import Engine
from pycron_cli.model import events
from pycron_cli.model.alerts import Alert
from pycron_cli.model.effects import Answer, Launch
from pycron_cli.model.exits import Exit
from pycron_cli.model.records import Finish, Skip, Start
from pycron_cli.runtime.reload.first_load import first_load, limits_of
from pycron_cli.store.database import Saved
from tests.support.jobfiles import config_of
from tests.support.times import at

NOON = at("2027-01-04T12:00Z")
HOUR = 3600


class Bench:
    def __init__(self, head="", now=NOON, **jobs):
        self.now, self.effects, self.running = now, [], {}
        self.ids, self.states, self.schedules = (f"r{n}" for n in count(1)), {}, {}
        self.engine = Engine("node", "seed", "boot", self.ids.__next__)
        self.load(head, **jobs)

    def config_of(self, head="", **jobs):
        tables = "".join(f'{name} = {{ command = "x", {keys} }}\n' for name, keys in jobs.items())
        return config_of(f'{head}\n[defaults]\ntimezone = "UTC"\n[jobs]\n{tables}')

    def load(self, head="", **jobs):
        self.config = self.config_of(head, **jobs)
        self.send(limits_of(self.config), events.JobsLoaded(self.config.jobs))

    def restart(self, at=None, boot="boot", is_boot=True, unsaved_until=0, found=(), **jobs):
        """A new engine, with what the last one had committed."""
        self.now, self.config = at or self.now, self.config_of(**jobs) if jobs else self.config
        self.engine = Engine("node", "seed", boot, self.ids.__next__)
        saved = Saved(dict(self.states), dict(self.schedules))
        started = events.SchedulerStarted(is_boot=is_boot, unsaved_until=unsaved_until)
        self.send(limits_of(self.config), *first_load([self.config.jobs], saved), *found, started)

    def send(self, *happened):
        for event in happened:
            self.engine.handle(event, self.now)
        self.turn()

    def refusal_of(self, event):
        self.send(events.Requested(0, event))
        return self.of(Answer)[-1].refusal

    def turn(self):
        decision = self.engine.decide(self.now)
        effects = list(decision.all_effects())
        self.effects += effects
        self.states |= {change.name: deepcopy(change.state) for change in decision.changes}
        self.schedules |= decision.schedules
        self.running |= {each.run.id: each for each in effects if isinstance(each, Launch)}

    def wait(self, seconds, succeed=False):
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, self.engine.next_wake())
            self.turn()
            while succeed and self.running:
                self.finish()

    def freeze(self, seconds):
        self.now += seconds
        self.turn()

    def step(self, seconds):
        self.now += seconds
        self.send(events.ClockStepped(seconds))

    def finish(self, code=0, duration=0, **how):
        launch = self.running.pop(next(iter(self.running)))
        self.send(
            events.AttemptEnded(launch.job.name, launch.run, Exit(self.now, duration, code, **how))
        )
        return next(each for each in reversed(self.of(Finish)) if each.run == launch.run.id)

    def of(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    @property
    def starts(self):
        return [start.scheduled[11:16] for start in self.of(Start)]

    @property
    def skips(self):
        return [(skip.reason, skip.scheduled[11:16], skip.count) for skip in self.of(Skip)]

    @property
    def alerts(self):
        return [alert.kind for alert in self.of(Alert)]
