"""Pictures of what adaptation did. Drawing needs matplotlib, from the ``plots`` extra."""

from ._convergence import ConvergenceDisplay
from ._domains import DomainsDisplay
from ._report import ReportDisplay
from ._search import SearchDisplay

__all__ = ["ConvergenceDisplay", "DomainsDisplay", "ReportDisplay", "SearchDisplay"]
