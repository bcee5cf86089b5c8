"""Guarded notes: the gates, tracing and revocation. `longshadow.memory` exports the public names."""
