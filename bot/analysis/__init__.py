"""Pure functions from reports to findings and comparisons."""
