"""Parsing of expression files, sample sheets and gene lists, and writing of tables."""
