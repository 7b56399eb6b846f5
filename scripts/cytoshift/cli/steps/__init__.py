"""One command for each rule of the workflow: read, call the library, write. Each imports only what it needs."""

from pathlib import Path
from typing import Annotated

Input = Annotated[Path, "input"]
Inputs = Annotated[list[Path], "inputs"]
OptionalInput = Annotated[Path | None, "optional input"]
Output = Annotated[Path, "output"]  # a file or a folder, in a folder that the step may also use for scratch
