"""What all pictures share: new axes, and names that stay text."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

# Without these, matplotlib would read a name such as "$x$" as mathematics, or hand it to LaTeX.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
INK = "#0072B2"


def new_axes(width: float, height: float, layout: str | None = "constrained") -> Axes:
    """Return the axes of a new figure of this size in inches."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout=layout).add_subplot()
