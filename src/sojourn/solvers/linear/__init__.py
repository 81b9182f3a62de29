"""Solving the linear equations of one policy."""
