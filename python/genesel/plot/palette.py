"""The colours of figures and of the report."""

# Okabe and Ito's colours, then six of Paul Tol's: both sets are safe for colour-blind readers.
_CLASS_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#555555", "#44aa99", "#ddcc77"),
)
BLUE, ORANGE = "#0072b2", "#d55e00"
DARK_GREY, GREY, LIGHT_GREY, PALE_GREY = "#1f2933", "#616e7c", "#b8c1cc", "#eef1f4"


def get_class_colour(code: int) -> str:
    return _CLASS_COLOURS[code % len(_CLASS_COLOURS)]
