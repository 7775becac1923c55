"""What every benchmark shares: its size, the taking of turns, and how figures are printed."""

import math
import sys
from statistics import median

TINY = "--tiny" in sys.argv


def sized(full, tiny):
    return tiny if TINY else full


def take_turns(contenders, measure, rounds):
    """Each contender's figure of each round, so that a slow spell falls on all alike.

    `contenders` maps names to what `measure` is given.
    """
    samples = {name: [] for name in contenders}
    for _ in range(sized(rounds, 1)):
        for name, contender in contenders.items():
            samples[name].append(measure(contender))
    return samples


def unzip(samples):
    """Where `measure` gave several figures: the samples of the first, of the second and so on."""
    width = len(next(iter(samples.values()))[0])
    return [
        {name: [row[n] for row in rows] for name, rows in samples.items()} for n in range(width)
    ]


def above(floor, samples):
    """Each contender's share, once the floor's median is taken away."""
    least = median(samples[floor])
    return {name: [each - least for each in its] for name, its in samples.items() if name != floor}


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def report(title, samples, unit, against=(), best=min):
    """Prints each figure, and its ratio to the best of those that are named in `against`.

    Ratios are taken within a round. Both are medians over the rounds, with their quartiles.
    """
    rivals = [name for name in against if name in samples]
    base = best(rivals, key=lambda name: median(samples[name])) if rivals else None
    print(f"{title} ({unit})")
    for name, values in samples.items():
        line = f"  {name:<34}{_with_spread(values):<30}"
        if base not in (None, name):
            pairs = zip(values, samples[base], strict=True)
            ratios = [ours / theirs if theirs > 0 else math.inf for ours, theirs in pairs]
            line += f"{_with_spread(ratios)} x {base}"
        print(line.rstrip(), flush=True)


def _with_spread(values):
    middle = _digits(median(values))
    low, high = (_digits(percentile(values, share)) for share in (0.25, 0.75))
    return f"{middle} [{low} to {high}]" if len(values) > 1 else middle


def _digits(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
