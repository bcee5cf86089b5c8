"""The client of `longshadow serve`, behind `Guard(server=URL)`. It needs nothing beyond the base install."""
