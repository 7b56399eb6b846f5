"""The job that provides CmdStan and the compiled model."""

from pathlib import Path
from typing import Any

from cytoshift.composition.fit.cmdstan import cmdstan_version, provide_model
from cytoshift.io.output import write_json
from cytoshift.layout import Layout


def provide(out: Layout, settings: dict[str, Any]) -> None:
    model = provide_model(settings["cmdstan"] and Path(settings["cmdstan"]))
    described = {
        "named": settings["cmdstan"],
        "source": settings["model"],
        "version": cmdstan_version(model.cmdstan),
    }
    write_json(out.work / "model.json", described)
