"""Each gene along the shared flow: the evidence for its lag, and its rates."""
