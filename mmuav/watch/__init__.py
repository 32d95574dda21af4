"""Cameras around the clock: alerts, notifications, clips and a page. Exports need no torch."""
