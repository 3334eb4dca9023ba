"""The shared flow: its direction, its speeds, and the verdict on it."""
