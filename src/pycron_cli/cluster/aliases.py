"""Jobs whose key in etcd has another name, as while a rename rolls through the nodes.

Old and new name share the one key, so no slot can run under both. Once every live node has the same
jobfile, the key takes the new name.
"""

from collections.abc import Callable, Collection

from pycron_cli.cluster.mirror import Mirror
from pycron_cli.model.job import Job
from pycron_cli.model.schedules import likeness, renames


def match_keys(
    mirror: Mirror, names: Collection[str], job_named: Callable[[str], Job | None]
) -> set[str]:
    """Give each job the spare key that is like it, unless its own is. Returns those that moved."""
    unclaimed = {key for key in mirror.job_keys() if key not in names}
    spare = {key: like for key in sorted(unclaimed) if (like := mirror.likeness(key))}
    before = mirror.aliases
    if not (spare or before):
        return set()
    jobs = filter(None, map(job_named, names))
    wanting = {
        job.name: likeness(job) for job in jobs if mirror.likeness(job.name) != likeness(job)
    }
    # A job that has been edited or switched off since it was renamed keeps the key that it found.
    aliases = {name: key for name, key in before.items() if name in wanting and key in unclaimed}
    for name, key in aliases.items():
        del wanting[name]
        spare.pop(key, None)
    mirror.aliases = aliases | {name: key for key, name in renames(spare, wanting).items()}
    return {name for name, _ in before.items() ^ mirror.aliases.items() if name in names}
