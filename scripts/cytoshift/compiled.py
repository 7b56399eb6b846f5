"""The decorators for numba kernels, and their cache.

numba's own cache has two faults. It notices an edit only in a kernel's own file, not in the kernels that it calls,
and it ignores a folder that it cannot write to. Here a module's kernels have a folder named after all of their code.
"""

import gc
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numba
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba.core import caching, cgutils, extending, types
from numba.core.runtime import rtsys

from cytoshift.locations import PACKAGE, cache_folder

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_READ_NEAREST_DATA = (0, 3, 1)  # in LLVM's words: to be read, into the nearest cache, which is that for data
_IMPORT = re.compile(r"^from cytoshift\.([\w.]+) import", re.MULTILINE)
_COMPILED_CODE = re.compile(r"^from (cytoshift\.compiled|numba\S*) import", re.MULTILINE)
# A function under this takes numba's types, and gives the code for a call without its first argument.
intrinsic: Any = extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """For a kernel that Python calls. It is cached, and lets other threads run."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    compiled.compile = _collecting_seldom()(compiled.compile)
    return compiled


def inner_kernel(function: Callable[..., Any]) -> Any:
    """For a kernel that only kernels call, and that allocates nothing. It is cached as a part of its callers.

    Counting references to each array that is passed would take as long as the arithmetic.
    """
    return extending.register_jitable(_nrt=False, **_OPTIONS)(function)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """For an inner kernel so short that a call would cost more than its work."""
    return extending.register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function)


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Starts to bring `array[index]` into the processor's cache. It may lie beyond the array."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, _READ_NEAREST_DATA)]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.none(array, types.intp), build


def compiled_sources(path: Path) -> set[Path]:
    """A module's file, and those of all the compiled code that it imports, directly or not."""
    sources = {path}
    for module in _IMPORT.findall(_text(path)):
        imported = PACKAGE / f"{module.replace('.', '/')}.py"
        if imported.is_file() and _COMPILED_CODE.search(_text(imported)):
            sources |= compiled_sources(imported)
    return sources


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Compiling makes millions of objects, and looking for garbage among them would take an eighth of its time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if usual[0] != _OBJECTS_BETWEEN_COLLECTIONS:  # else another thread was first, and restores it
            gc.set_threshold(*usual)


@cache
def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _digest(path: Path) -> str:
    code = sorted(_text(source) for source in compiled_sources(path))
    # Nodes with different processors may compile at the same moment, and must not write to one index.
    machine = [numba.__version__, get_host_cpu_features().flatten()]
    return hashlib.sha256("".join(code + machine).encode()).hexdigest()[:16]


class _Locator(caching._CacheLocator):
    def __init__(self, path: Path) -> None:
        self._py_file = path

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> Self:
        return cls(Path(py_file))

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels" / f"{self._py_file.stem}-{_digest(self._py_file)}")

    def get_source_stamp(self) -> str:
        return _digest(self._py_file)

    def get_disambiguator(self) -> str:
        return "kernel"


class _Files(caching.CompileResultCacheImpl):
    _locator_classes: ClassVar[list[Any]] = [_Locator]  # type: ignore[misc]


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import its whole compiler, which costs every job more than loading its kernels does."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """A kernel that a read-only cache lacks is compiled for this process alone."""
        with suppress(OSError):
            super().save_overload(sig, data)
