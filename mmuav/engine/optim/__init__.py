"""Optimisers, their wrapper and their parameter groups."""
