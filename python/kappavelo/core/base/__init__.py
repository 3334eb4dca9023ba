"""Vectors, counts, neighbours, principal components, graph calculus and kinetics."""
