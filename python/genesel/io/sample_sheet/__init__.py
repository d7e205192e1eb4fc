"""Reading of sample sheets, their join to a matrix, and class labels."""
