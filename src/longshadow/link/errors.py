"""Why a message was not sent, or was refused. docs/building-agents/links.md has the table."""

from typing import ClassVar

from longshadow.core.model.errors import LongshadowError

__all__ = [
    "BadPayloadError",
    "BadSignatureError",
    "ExpiredKeyError",
    "FingerprintError",
    "FromFutureError",
    "IsolatedError",
    "KeyRingError",
    "LinkError",
    "MalformedError",
    "NotSealedError",
    "OutOfOrderError",
    "ReplayError",
    "RevokedKeyError",
    "SanityError",
    "SnapshotError",
    "StaleError",
    "StateError",
    "TooLargeError",
    "UnknownKeyError",
    "UnsendableError",
    "UnsupportedVersionError",
    "WrongChannelError",
    "WrongRecipientError",
    "WrongSenderError",
]


class LinkError(LongshadowError):
    """The base of every error that a link raises on purpose."""

    reason: ClassVar[str] = "error"
    """A stable name, as recorded in events."""
    resendable: ClassVar[bool] = False
    """Whether asking the sender again can help."""
    damaged: ClassVar[bool] = False
    """Whether the bytes changed on the way, so that the original bytes may well pass."""

    sender: str = ""
    """Who the envelope says it is from. Only a claim, unless `proven`."""
    channel: str = ""
    message_id: str = ""
    proven: bool = False
    """The sender demonstrably sent just this, to us, and this is its first delivery. Only then does trust fall."""


class KeyRingError(LinkError):
    """The key ring cannot be read or changed, or lacks the key to sign with."""

    reason = "key-ring"


class UnsendableError(LinkError):
    """The payload cannot be encoded, or it or a name is past a limit."""

    reason = "unsendable"


class SnapshotError(LinkError):
    """The payload would not hold still."""

    reason = "no-snapshot"


class StateError(LinkError):
    """The receiver's own store failed, or is full. The message was not used up, and can be opened again."""

    reason = "state"


class NotSealedError(LinkError):
    reason = "not-sealed"


class UnsupportedVersionError(LinkError):
    reason = "unsupported-version"


class TooLargeError(LinkError):
    reason = "too-large"


class MalformedError(LinkError):
    reason, resendable, damaged = "malformed", True, True


class UnknownKeyError(LinkError):
    reason = "unknown-key"


class RevokedKeyError(LinkError):
    reason = "revoked-key"


class ExpiredKeyError(LinkError):
    reason, resendable = "expired-key", True


class BadSignatureError(LinkError):
    reason, resendable, damaged = "bad-signature", True, True


class WrongSenderError(LinkError):
    """The key is somebody else's, or this sender has no place on this channel."""

    reason = "wrong-sender"


class WrongRecipientError(LinkError):
    reason = "wrong-recipient"


class WrongChannelError(LinkError):
    reason = "wrong-channel"


class OutOfOrderError(LinkError):
    """The message belongs to another call, or to another place in this one."""

    reason = "out-of-order"


class StaleError(LinkError):
    reason, resendable = "stale", True


class FromFutureError(LinkError):
    reason = "from-future"


class ReplayError(LinkError):
    reason = "replay"


class FingerprintError(LinkError):
    """The payload is not the one that was signed for."""

    reason, resendable, damaged = "fingerprint", True, True


class BadPayloadError(LinkError):
    """The payload or its provenance does not decode, decodes to another value, or is not of the expected type."""

    reason, resendable = "bad-payload", True


class SanityError(LinkError):
    """The application's own check refused the value."""

    reason, resendable = "sanity", True


class IsolatedError(LinkError):
    """The sender's circuit breaker is open. The message was not used up."""

    reason = "isolated"
