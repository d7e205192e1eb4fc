"""Decoding of text files, and parsing of their rows and numbers."""
