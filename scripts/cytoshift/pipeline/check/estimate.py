"""What a run will cost, from the sizes of its inputs. `benchmarks/speed.py estimates` compares this with real runs."""

from collections.abc import Sequence
from typing import NamedTuple


class Cost(NamedTuple):
    """Of one analysis."""

    serial_seconds: float  # of the jobs that wait for each other
    shared_seconds: float = 0  # of the chains or shards together
    jobs: int = 1  # how many of those there are
    megabytes: float = 0  # of memory in its largest job, beyond what any job takes
    disk_megabytes: float = 0


class Checked(NamedTuple):
    """One section of a config."""

    lines: list[str]
    cost: Cost


class Estimate(NamedTuple):
    seconds: float
    megabytes: float
    disk_megabytes: float


_EVERY_RUN = Cost(serial_seconds=4, megabytes=350, disk_megabytes=6)


def composition_cost(samples: int, types: int, chains: int, draws: int, overdispersed: bool) -> Cost:
    """A step of the sampler visits every sample and type, and middling models need more steps than small ones."""
    size = samples * types if overdispersed else 10 * types
    chain_seconds = (draws + 200) * (2e-4 + 4e-7 * size * min(size**0.2, 5))
    kept_megabytes = chains * draws * types * 1e-4
    return Cost(
        serial_seconds=1 + kept_megabytes / 5,
        shared_seconds=chains * chain_seconds,
        jobs=chains,
        megabytes=0.005 * size + 4 * kept_megabytes,
        disk_megabytes=3 * kept_megabytes,  # by chain, with the fit, and among the results
    )


def clones_cost(cells: int, entries: int, pairs: int, tested_genes: float, shards: int) -> Cost:
    """`entries` are the matrix's counts above zero, and `tested_genes` is the share of its genes that is paired."""
    reading, testing = 6e-8 * entries, 2.5e-8 * entries * tested_genes + 1.2e-6 * pairs
    as_text = 3e-4 * pairs if pairs <= 1_000_000 else 0
    return Cost(
        serial_seconds=2 + reading + 1e-6 * pairs,
        shared_seconds=testing,
        jobs=shards,
        megabytes=3e-4 * cells + 4e-5 * pairs + min(4e-4 * pairs, 200),
        disk_megabytes=2.2e-6 * entries + 1.5e-4 * pairs + as_text,
    )


def cell_table_cost(cells: int) -> Cost:
    """Fates, or expansion."""
    return Cost(1 + 1.5e-5 * cells, megabytes=1e-3 * cells, disk_megabytes=1e-4 * cells)


POWER_COST = Cost(serial_seconds=1, shared_seconds=6, jobs=4, megabytes=100)


def estimate(costs: Sequence[Cost], cores: int) -> Estimate:
    """The run lasts as long as its slowest analysis, or as all the work shared among the cores."""
    slowest = max(cost.serial_seconds + cost.shared_seconds / min(cost.jobs, cores) for cost in costs)
    everything = sum(cost.serial_seconds + cost.shared_seconds for cost in costs) / cores
    return Estimate(
        _EVERY_RUN.serial_seconds + max(slowest, everything),
        _EVERY_RUN.megabytes + max(cost.megabytes for cost in costs),
        _EVERY_RUN.disk_megabytes + sum(cost.disk_megabytes for cost in costs),
    )


def estimate_in_words(costs: Sequence[Cost], cores: int) -> str:
    expected = estimate(costs, cores)
    return (
        f"Expect about {_duration(expected.seconds)} on {cores} core(s), {_size(expected.megabytes)} of memory in the "
        f"largest job, and {_size(expected.disk_megabytes)} of disk, each within a factor of three. Setting up an "
        "empty cache and waiting in a queue come on top."
    )


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:.1f} GB" if megabytes >= 100 else f"{megabytes:.0f} MB"
