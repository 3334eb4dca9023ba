"""The maths: arrays in, arrays and frozen dataclasses out."""
