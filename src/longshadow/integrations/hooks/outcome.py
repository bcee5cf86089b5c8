"""How a hook ends, and no way to fail in silence.

Clients run the tool after a timeout, after exit status 1, and in some cases after a silent 2. So every failure on a
tool event ends as status 2 with a reason. On any other event it ends as a warning: a user must never be locked out.
"""

import json
import os
from typing import Any, NamedTuple

from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.wiring import FAILURES, Moment, Options, likely_moment

BLOCK = 2


class Outcome(NamedTuple):
    status: int
    answer: bytes = b""
    complaint: bytes = b""


def handled(event: bytes, options: Options, host: Host) -> Outcome:
    """In the caller's folder and environment, which this changes. Raises LongshadowError."""
    from longshadow.integrations.hooks import pinned
    from longshadow.integrations.hooks.handler import answer

    os.environ["HF_HUB_OFFLINE"] = "1"  # A download would outlast the hook. `install` fetches the reader.
    if options.home:
        os.environ["LONGSHADOW_HOME"] = options.home
        options = options._replace(offered_policy=os.environ.pop("LONGSHADOW_POLICY", None))
        pinned.restore()
    return Outcome(0, _encoded(answer(event, options, host)))


def blocks(event: bytes, options: Options, host: Host) -> bool:
    """Whether a failure at this event must stop the client."""
    return host.fails_closed and not options.observe and _moment(event, options).concerns_a_tool


def failed(cause: str, event: bytes, options: Options, host: Host) -> Outcome:
    moment, is_blocked = _moment(event, options), blocks(event, options, host)
    consequence = FAILURES[moment]
    if moment is Moment.CALL:
        consequence += ", so it was not run" if is_blocked else ", and let it run"
    message = (
        f"{consequence}: {cause.rstrip('.')}. In another terminal, the user can run `longshadow doctor` to repair "
        f"it, or `longshadow uninstall {options.client.name}` to go on without it."
    )
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message) + "\n"
    if is_blocked:
        return Outcome(BLOCK, b"", shown.encode())
    return Outcome(0, _encoded({"systemMessage": message}), shown.encode())


def _moment(event: bytes, options: Options) -> Moment:
    try:
        return likely_moment(options.client, json.loads(event.decode("utf-8-sig", "replace")))
    except Exception:
        return Moment.CALL


def _encoded(answer: dict[str, Any]) -> bytes:
    return f"{json.dumps(answer)}\n".encode() if answer else b""
