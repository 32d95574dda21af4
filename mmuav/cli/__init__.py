"""Argument parsing and printing. Each command imports its machinery only when it runs."""
