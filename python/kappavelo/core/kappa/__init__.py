"""The published κ-velo: a curve and a time scale for each gene."""
