"""Where a run keeps its intermediate files and its logs."""

from dataclasses import dataclass
from pathlib import Path

# A folder of our own within work/, as the outdir may be a project that has a work/ already.
WORK = Path("work", "cytoshift")


@dataclass(frozen=True)
class RunPaths:
    root: Path

    @property
    def work(self) -> Path:
        return self.root / WORK

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def progress_log(self) -> Path:
        return self.logs / "run.log"

    def step(self, rule: str, recipe: str) -> Path:
        return self.work / rule / recipe

    def log(self, *names: str) -> Path:
        return self.logs / f"{'.'.join(names)}.log"

    def benchmark(self, *names: str) -> Path:
        return self.logs / "benchmarks" / f"{'.'.join(names)}.tsv"


def is_in_work(path: Path) -> bool:
    return any(folder.match(str(WORK)) for folder in path.absolute().parents)
