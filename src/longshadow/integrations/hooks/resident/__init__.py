"""The process that stays warm between hooks. `longshadow/hook.py` is its client, and docs/hooks.md the manual."""
