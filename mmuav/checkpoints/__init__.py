"""The checkpoint format and its migrations, and starting from other weights."""
