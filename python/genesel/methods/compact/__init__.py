"""The default method: greedy separation of class pairs, with a linear head."""
