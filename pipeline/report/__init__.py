"""Figures, tables and the HTML report, drawn from stored results alone."""
