"""Opening an envelope: the checks, their order, and who is blamed.

A peer is blamed only for what nobody else could have caused. Anyone who has seen one of its messages can damage,
delay, redirect or repeat it, so those failures are recorded but cost the peer nothing.
"""

import logging
import random
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from longshadow.core.model.lineage import Lineage
from longshadow.core.model.peer_health import Pressure
from longshadow.link import errors
from longshadow.link.background import Background
from longshadow.link.encoding import decode
from longshadow.link.envelope import NO_CALL, Envelope, Header, parse
from longshadow.link.errors import LinkError
from longshadow.link.keys import Keys
from longshadow.link.messages import Channel, Message, Tier
from longshadow.link.provenance import hand_over, parse_provenance
from longshadow.link.state import ReceiverState

if TYPE_CHECKING:
    from longshadow.guard import Session

_log = logging.getLogger("longshadow.link")
_unguessable = random.SystemRandom()
_FULL = Channel()


class Expected(Struct, frozen=True):
    """What the receiver knows of a message from where it arrived, rather than from the envelope."""

    channel: str
    settings: Channel = _FULL
    into: Any = None
    session: "Session | None" = None
    sender: str | None = None
    call: bytes | None = NO_CALL
    """None for the first message of a call."""
    sequence: int = 0
    deserialize: Callable[[bytes], Any] | None = None


class Receiver:
    def __init__(
        self,
        name: str,
        keys: Keys,
        state: ReceiverState,
        channels: Mapping[str, Channel],
        max_age: float,
        skew: float,
        clock: Callable[[], float],
    ) -> None:
        self._name, self._keys, self._state, self._channels = name, keys, state, channels
        self._max_age, self._skew, self._clock = max_age, skew, clock
        self._background = Background()

    def settings(self, channel: str) -> Channel:
        """The entry with this name, or else the first whose pattern matches it."""
        if channel in self._channels or not self._channels:
            return self._channels.get(channel, _FULL)
        return next((entry for pattern, entry in self._channels.items() if fnmatchcase(channel, pattern)), _FULL)

    def close(self) -> None:
        self._background.close()

    def open(self, data: bytes, expected: Expected) -> tuple[Message, Header]:
        now, header = self._clock(), None
        try:
            envelope = parse(data)
            header = envelope.header
            if expected.settings.tier is Tier.FULL:
                return self._verified(envelope, expected, now), header
            return self._by_tier(envelope, expected, now), header
        except LinkError as error:
            self._record(error, header, expected, now)
            raise

    def _record(self, error: LinkError, header: Header | None, expected: Expected, now: float) -> None:
        error.channel = expected.channel
        if header:
            error.sender, error.message_id = header.sender, header.id.hex()
        # The refusal stands whether or not it can be recorded.
        with suppress(errors.StateError):
            self._state.note(error, now)

    def _by_tier(self, envelope: Envelope, expected: Expected, now: float) -> Message:
        header, settings = envelope.header, expected.settings
        breaker = self._state.breaker(header.sender, now)
        if (
            breaker != "closed"
            or (settings.tier is Tier.SAMPLED and _unguessable.random() < settings.sample)
            or (settings.tier is Tier.DEFERRED and not self._background.has_room(_size(envelope)))
        ):
            message = self._verified(envelope, expected, now)
            if settings.tier is Tier.DEFERRED:
                message.verification = Future()
                message.verification.set_result(message)
            return message
        self._check_address(header, expected)
        if settings.tier is not Tier.PRESSURE:
            self._check_time(header, settings, now)
        message = _message(header, _value(envelope, expected, prove=False), False, header.pressure is Pressure.HIGH)
        hand_over(message, envelope, expected.session)
        if settings.tier is Tier.DEFERRED:
            outcome: Future[Message] = Future()
            outcome.set_running_or_notify_cancel()
            message.verification = outcome
            self._background.run(lambda: self._settle(envelope, expected, now, message, outcome), _size(envelope))
        return message

    def _settle(
        self, envelope: Envelope, expected: Expected, arrived: float, handed: Message, outcome: Future[Message]
    ) -> None:
        try:
            verified = self._verified(envelope, expected, arrived)
        except Exception as cause:
            error = cause if isinstance(cause, LinkError) else errors.StateError(f"verifying failed: {cause!r}")
            self._record(error, envelope.header, expected, arrived)
            try:
                if expected.settings.compensate:
                    expected.settings.compensate(handed, error)
            except Exception:
                _log.exception("compensating for message %s on %r failed", handed.id, expected.channel)
            outcome.set_exception(error)
        else:
            outcome.set_result(verified)

    def _verified(self, envelope: Envelope, expected: Expected, now: float) -> Message:
        header = envelope.header
        key = self._keys._verifying_key(header, self._state.latest(now))
        if key.algorithm != header.algorithm or not key.verifies(envelope.signed, envelope.signature):
            raise errors.BadSignatureError(f"the signature is not that of {header.sender!r}")
        self._check_address(header, expected)
        self._check_time(header, expected.settings, now)
        # Before the message is used up, so that a damaged copy cannot shut out the good one.
        if sha256(envelope.payload).digest() != header.fingerprint:
            raise errors.FingerprintError("the payload does not have the fingerprint that was signed")
        admission = self._state.admit(header, now)
        try:
            payload = _value(envelope, expected, prove=True)
            lineage = parse_provenance(header.provenance) if header.provenance else None
            if expected.settings.check:
                _check_sanity(expected.settings.check, payload)
        except LinkError as error:
            error.proven = True
            with suppress(errors.StateError):
                self._state.blame(header, admission, error.reason, now)
            raise
        message = _message(header, payload, True, admission.advisory, lineage)
        try:
            if admission.probe:
                self._state.restore(header, admission, now)
            hand_over(message, envelope, expected.session)
        except errors.StateError:
            self._state.give_back(admission)
            raise
        return message

    def _check_address(self, header: Header, expected: Expected) -> None:
        if header.recipient != self._name:
            raise errors.WrongRecipientError(f"the message is for {header.recipient!r}, not for {self._name!r}")
        if header.channel != expected.channel:
            raise errors.WrongChannelError(f"the message is for channel {header.channel!r}, not {expected.channel!r}")
        senders = expected.settings.senders
        if expected.sender not in (None, header.sender) or (senders is not None and header.sender not in senders):
            raise errors.WrongSenderError(f"no message is expected from {header.sender!r} on {expected.channel!r}")
        if expected.call not in (None, header.call):
            raise errors.OutOfOrderError("the message belongs to another call")
        if header.sequence != expected.sequence:
            raise errors.OutOfOrderError(f"expected message {expected.sequence} of the call, not {header.sequence}")

    def _check_time(self, header: Header, settings: Channel, now: float) -> None:
        age, max_age = now - header.time / 1e6, settings.max_age or self._max_age
        if age > max_age:
            raise errors.StaleError(f"the message is {age:,.1f} s old; the limit is {max_age:g} s")
        if -age > self._skew:
            raise errors.FromFutureError(f"the message is dated {-age:,.1f} s ahead; {self._skew:g} s is allowed")


def _size(envelope: Envelope) -> int:
    return len(envelope.signed) + len(envelope.payload)


def _value(envelope: Envelope, expected: Expected, *, prove: bool) -> Any:
    value = decode(envelope.header, envelope.payload, expected.into, prove=prove)
    if expected.deserialize is None:
        return value
    try:
        return expected.deserialize(value)
    except Exception as error:
        raise errors.BadPayloadError(f"the payload does not deserialize ({type(error).__name__})") from error


def _check_sanity(check: Callable[[Any], object], payload: Any) -> None:
    try:
        result = check(payload)
        passed = result is None or bool(result)
    except Exception as error:
        raise errors.SanityError(f"the sanity check raised {type(error).__name__}: {error}") from error
    if not passed:
        raise errors.SanityError("the sanity check refused the payload")


def _message(header: Header, payload: Any, verified: bool, advisory: bool, lineage: Lineage | None = None) -> Message:
    id, time = header.id.hex(), header.time / 1e6
    return Message(payload, header.sender, header.channel, id, time, header.pressure, verified, advisory, lineage)
