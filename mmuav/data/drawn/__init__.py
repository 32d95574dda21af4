"""Drawn scenes: drones, birds and aircraft as simple 3-D shapes, laid over photos with exact boxes."""
