"""The HTML report, `metrics.json` and the other result files."""
