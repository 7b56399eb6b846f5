"""Times the report in Chromium and Firefox. Run it on a quiet machine."""

import sys
import tempfile
from pathlib import Path

from common import main
from workloads import run, simulate

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from browser import BROWSERS, Reader

_LOOK_UP = """const field = document.querySelector("[data-name='clones.pairs'] [type=search]");
const start = performance.now();
field.value = arguments[0];
field.dispatchEvent(new Event("input"));
document.body.offsetHeight;
return performance.now() - start;"""


def measure(report, scratch):
    for kind in BROWSERS:
        reader = Reader(kind, report, scratch)
        opened = reader.run("return performance.getEntriesByName('ready')[0].startTime")
        clone, gene = list(reader.rows("clones.pairs")[0].values())[:2]
        waits = [reader.run(_LOOK_UP, query) for query in (gene, clone, f"{clone} {gene}", gene[:-2], "up", "")]
        reader.driver.quit()
        yield {"browser": kind, "mb": report.stat().st_size / 1e6, "opens": opened / 1e3, "look-up": max(waits) / 1e3}


def four_million_pairs(data):
    """The standard workload with all pairs: seconds until every table can be searched, and for the slowest search."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(folder / "all", {"clones": simulate(folder / "standard")[1] | {"pairs": "all"}})
        yield from measure(folder / "all/results/report.html", folder)


if __name__ == "__main__":
    main(__doc__, [four_million_pairs])
