"""What the commands and notebooks both call."""
