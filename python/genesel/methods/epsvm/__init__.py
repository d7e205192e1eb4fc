"""Class-specific gene selection with one-against-all classifiers."""
