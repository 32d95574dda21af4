"""Events go to each receiver through its own queue, so that none holds up detection or another."""
