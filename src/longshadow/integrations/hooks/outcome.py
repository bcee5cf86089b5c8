"""How a hook ends, and no way to fail in silence.

Clients run the tool after a timeout, after exit status 1, and in some cases after a silent 2. So every failure on a
tool event ends as status 2 with a reason, or as a refusal where the client would drop that reason. On any other event
it ends as a warning: a user must never be locked out.
"""

import json
import os
from typing import NamedTuple

from longshadow.integrations.hooks import answers
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.wiring import CURSOR, FAILURES, Moment, Options, likely_moment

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
    reply = answer(event, options, host)
    moment = _moment(event, options) if options.client is CURSOR else Moment.NEWS  # No other's wording turns on it.
    return Outcome(0, answers.written(reply, options.client, moment).encode())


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
    client = options.client
    if not is_blocked:
        return Outcome(0, answers.written(answers.warning(message, client), client, moment).encode(), shown.encode())
    refusal = answers.refusal(message, client) if moment is Moment.CALL else {}
    if refusal:
        return Outcome(0, answers.written(refusal, client, moment).encode(), shown.encode())
    return Outcome(BLOCK, b"", shown.encode())


def _moment(event: bytes, options: Options) -> Moment:
    try:
        return likely_moment(options.client, json.loads(event.decode("utf-8-sig", "replace")))
    except Exception:
        return Moment.CALL
