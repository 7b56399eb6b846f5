"""Where every file of a run lies. The rules pass wildcards where the jobs pass values."""

from dataclasses import dataclass
from pathlib import Path

FORMAT_VERSION = 1
COMPOSITION_TABLES = ("effects", "proportions", "diagnostics", "variability", "outliers")


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def work(self) -> Path:
        """Intermediate files. They make reruns fast, and nothing else needs them."""
        return self.root / "work"

    def settings(self, step: str, analysis: str = "") -> Path:
        return self.work / "settings" / f"{step}{'.' * bool(analysis)}{analysis}.json"

    def log(self, *names: str) -> Path:
        return self.root / "logs" / f"{'.'.join(filter(None, names))}.log"

    def benchmark(self, *names: str) -> Path:
        return self.root / "logs" / "benchmarks" / f"{'.'.join(filter(None, names))}.tsv"

    def bundle(self, name: str, analysis: str = "") -> Path:
        """Finished results with their types, for the report and for `load_results`."""
        return self.root / "report_data" / f"{name}{'.' * bool(analysis)}{analysis}.zip"

    def composition(self, analysis: str, name: str) -> Path:
        return self.root / "composition" / analysis / name

    def study(self, analysis: str) -> Path:
        return self.work / "composition" / analysis / "study.json"

    def stan_data(self, analysis: str) -> Path:
        return self.work / "composition" / analysis / "stan_data.json"

    def chain(self, analysis: str, attempt: int | str, chain: int | str) -> Path:
        return self.work / "composition" / analysis / f"attempt.{attempt}" / f"chain-{chain}.npz"

    def diagnosis(self, analysis: str, attempt: int | str) -> Path:
        return self.work / "composition" / analysis / f"attempt.{attempt}" / "diagnosis.zip"

    @staticmethod
    def attempt_of(diagnosis: str) -> str:
        return Path(diagnosis).parent.name.removeprefix("attempt.")

    def clone_work(self, name: str) -> Path:
        return self.work / "clones" / name

    @property
    def store(self) -> tuple[Path, Path]:
        return self.clone_work("counts.bin"), self.clone_work("counts.npz")

    def shard(self, shard: int | str) -> tuple[Path, Path]:
        return self.clone_work(f"shard-{shard}.arrow"), self.clone_work(f"alterations-{shard}.parquet")

    def clones(self, name: str) -> Path:
        return self.root / "clones" / name

    def power_part(self, kind: str, part: int | str) -> Path:
        return self.work / "power" / f"{kind}-{part}.parquet"

    def power(self, table: str) -> Path:
        return self.root / "power" / f"{table}.tsv"
