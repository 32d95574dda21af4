"""Folding, export and quantisation."""
