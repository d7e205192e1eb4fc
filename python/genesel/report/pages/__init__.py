"""One module per result type, with its files, text and figures."""
