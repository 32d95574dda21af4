"""Running a checkpoint or an export on images, video and streams. Exports need no torch."""
