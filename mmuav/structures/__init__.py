"""The plain values that every layer shares. No torch."""
