"""Training, testing and timing every row of a table."""
