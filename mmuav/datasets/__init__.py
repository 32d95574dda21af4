"""Records to batches: samplers, then a pipeline of transforms."""
