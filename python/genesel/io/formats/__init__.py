"""One module per expression file format, and the registry that selects among them."""
