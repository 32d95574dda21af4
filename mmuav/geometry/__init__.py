"""Letterboxing, overlap and merging, as training, scoring, export and inference share them. No torch."""
