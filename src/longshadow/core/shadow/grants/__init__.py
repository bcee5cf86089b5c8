"""Whether someone with authority asked for this act, on this object."""
