"""The tables that the server keeps, and what it reads from the others."""
