"""Methods that rank the genes once for all classes."""
