"""Batches beside each other, in cells of the same state: what is technical, and who moves otherwise."""
