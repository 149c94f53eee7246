"""What all pictures share: new axes, and names that stay text."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

# Without these, matplotlib would read a name such as "$x$" as mathematics, or hand it to LaTeX.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_axes(width: float, height: float, layout: str | None = "constrained", columns: int = 1) -> Axes:
    """Return the first axes of a new figure of this size in inches."""
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(width, height), layout=layout)
    figure.subplots(1, columns)
    return figure.axes[0]
