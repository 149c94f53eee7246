"""Pictures drawn with matplotlib, which the extra `plot` installs."""

from importlib.util import find_spec

from pybridge.errors import PybridgeError


class MissingExtraError(PybridgeError, ImportError):
    """An optional dependency is not installed."""


if find_spec("matplotlib") is None:
    raise MissingExtraError("Pictures need matplotlib. Install it with: pip install matplotlib")
