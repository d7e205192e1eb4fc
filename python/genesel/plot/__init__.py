"""The figures of the report.

Each function takes a result and a Matplotlib `ax` (by default pyplot's current one), draws on it
and returns it. `ax.figure.savefig("figure.pdf")` then saves the figure, as does "figure.svg".
"""

import lazy_loader

# Functions load on first use, so that a report without figures does not import Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
