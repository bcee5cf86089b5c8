"""Errors that a caller can act on."""


class LongshadowError(Exception):
    """The base of every error Longshadow raises on purpose. Its text names the cause."""


class PolicyError(LongshadowError):
    """A policy file cannot be read, or holds an unknown key or a bad value."""


class StoreError(LongshadowError):
    """The store cannot be opened, read or written. Nothing of the failed operation was kept."""


class LimitError(LongshadowError):
    """An input is past one of the limits in `longshadow.core.model.limits`."""


class AccessError(LongshadowError):
    """A server's token is missing, or does not allow this."""


class ApprovalError(LongshadowError):
    """Nothing waits under that id, or it waited too long."""


def extra_needed(extra: str, purpose: str, what: str = "") -> str:
    """The text of the error. `what` names the missing package, if that is known."""
    return f'{purpose} needs {what or f"the {extra} extra"}. In a clone of Longshadow, run: pip install ".[{extra}]"'
