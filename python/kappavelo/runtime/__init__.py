"""Threads, compiling and progress."""
