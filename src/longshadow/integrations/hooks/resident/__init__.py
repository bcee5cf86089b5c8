"""The process that stays warm between hooks. `longshadow/hook.py` is its client. See docs/coding-agents/hooks.md."""
