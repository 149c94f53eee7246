"""The bridge from Python to R: R's graph classes, and eff2 as a second opinion. R starts on first use."""

from r_compat import eff2
from r_compat.convert import from_r, to_r
from r_compat.session import RError, RUnavailableError, RWarning
from r_compat.validation import Report, cross_validate

__all__ = ["RError", "RUnavailableError", "RWarning", "Report", "cross_validate", "eff2", "from_r", "to_r"]
