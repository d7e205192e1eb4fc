"""The limits of the figures of training data, from which the report computes their sizes."""

MAX_HEATMAP_GENES = 80
MAX_POSITION_CLASSES = 40
MAX_PCA_CLASSES = 12
PCA_COLUMN_COUNT = 4
EXPRESSION_ROW_COUNT = 4


def count_expression_columns(n_classes: int) -> int:
    """Return the number of charts in one row of `plot.expression`."""
    return min(max(48 // n_classes, 1), 6)
