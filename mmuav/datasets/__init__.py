"""Files to records, and records to batches. Reading records needs no torch."""
