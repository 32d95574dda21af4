"""Dataset files to records: formats, classes, splits and their audit. No torch."""
