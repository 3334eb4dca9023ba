"""Layouts of cells, and arrows on them."""
