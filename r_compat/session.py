"""The embedded R: starting it, and calling the functions in `bridge.R`. Only this file imports rpy2."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pybridge.errors import DataError, GraphError, PybridgeError, PybridgeWarning

_SOURCES = (
    *(f"rpkg/R/{name}.R" for name in ("conditions", "arguments", "data", "graph-read", "graph-write")),
    "bridge.R",
)
_ON_GITHUB = {"eff2": "richardkwo/eff2"}
LOCK = threading.RLock()  # R serves one thread at a time: hold this while using an R value


class RUnavailableError(PybridgeError, ImportError):
    """R, rpy2 or an R package is missing."""


class RError(PybridgeError):
    """R code failed."""


class RWarning(PybridgeWarning):
    """R code gave a warning."""


@cache
def _start() -> tuple[Any, Any]:
    """Return rpy2's low level, which needs no converter and so works in any thread, and our `guarded`."""
    if find_spec("rpy2") is None:
        raise RUnavailableError("r_compat needs rpy2. Install R, and then the extra: pip install '.[r]' in a clone.")
    if find_spec("_rinterface_cffi_api") is None:
        os.environ.setdefault("RPY2_CFFI_MODE", "ABI")  # rpy2 would complain, and then do the same
    from rpy2 import situation

    if not situation.get_r_home():
        raise RUnavailableError("r_compat needs R. Install it, and put it on the PATH or set R_HOME.")
    try:
        from rpy2 import rinterface

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "R is not initialized by the main thread")
            rinterface.initr()
    except (ImportError, OSError, ValueError) as error:
        raise RUnavailableError(
            f"R could not be started: {error}. Check R_HOME. An R from conda needs a Python from conda too."
        ) from None
    base = rinterface.baseenv
    functions = base["new.env"](parent=base)
    for source in _SOURCES:
        base["sys.source"](str(Path(__file__).parent / source), functions)
    return rinterface, functions["guarded"]


def _to_r(value: Any, rinterface: Any) -> Any:
    if isinstance(value, Mapping):
        items = rinterface.ListSexpVector([_to_r(item, rinterface) for item in value.values()])
        items.names = rinterface.StrSexpVector(list(value))
        return items
    if isinstance(value, list | tuple):
        return rinterface.StrSexpVector(list(value))
    return rinterface.NULL if value is None else value


def call(name: str, *arguments: Any) -> Any:
    """Call a function of `bridge.R`. A list of strings becomes a character vector, and a dict a named list."""
    with LOCK:
        rinterface, guarded = _start()
        answer = fields(guarded(name, *(_to_r(argument, rinterface) for argument in arguments)))
        for message in answer["warnings"]:
            warnings.warn(message, RWarning, stacklevel=3)
        if "error" in answer:
            kind, message = answer["error"]
            raise {"GraphError": GraphError, "DataError": DataError, "SetupError": RUnavailableError}.get(kind, RError)(
                message
            )
        return answer["value"]


def fields(named_list: Any) -> dict[str, Any]:
    """Return the elements of a named R list."""
    return dict(zip(named_list.names, named_list))


def require_package(name: str) -> None:
    """Raise `RUnavailableError` unless R has this package."""
    if not call("has_package", name)[0]:
        command = (
            f'remotes::install_github("{_ON_GITHUB[name]}")' if name in _ON_GITHUB else f'install.packages("{name}")'
        )
        raise RUnavailableError(f"This needs the R package {name}. In R, run {command}.")


def is_r_object(value: Any) -> bool:
    return any(cls.__module__.startswith("rpy2.") for cls in type(value).__mro__)


def high_level(value: Any) -> Any:
    """Wrap an R value in the class of `rpy2.robjects` that users know, whatever converter is active."""
    with LOCK:
        from rpy2.robjects import default_converter

        with default_converter.context():
            return default_converter.rpy2py(value)
