"""Data with known velocities."""
