"""Gene selection methods, and the fitting of their heads."""
