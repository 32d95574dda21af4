"""Detections and records in; scores, plots and a report out."""
