"""One message to one destination, through apprise, with agents' text unable to act there."""

import re
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from msgspec import Struct

from longshadow.core.text.secrets import redact
from longshadow.reports.wording import clipped, visible
from longshadow.store.server.alerts import Severity

if TYPE_CHECKING:
    from apprise import NotifyBase

ANSWER_SECONDS = 60.0
# Apprise escapes for the formats it knows, but leaves @channel, bare links and =?encoded?= subjects as they are.
_LOOK_ALIKES = str.maketrans('<>@[]*`~|="', "‹›＠［］∗ʼ∼∣＝ʺ")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_LINK_DOT = re.compile(r"(?<=\w)\.(?=[^\W\d])")
_FORMULA_START = re.compile(r"^\s*[+-]")


class Notice(Struct, frozen=True):
    title: str
    body: str
    severity: Severity
    is_recovery: bool = False
    fields: dict[str, Any] = {}
    """For a webhook's program. None of them holds an agent's text."""


def inert(text: str, limit: int = 200) -> str:
    """One line that is no markup, mention, link, header or formula, whatever shows it."""
    line = clipped(visible(text[: limit + 1]), limit).translate(_LOOK_ALIKES).replace("://", "[:]//")
    return _FORMULA_START.sub(r"'\g<0>", _LINK_DOT.sub("[.]", _EMPHASIS.sub("＿", line)))


def destination(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset
    from apprise.plugins.email import NotifyEmail

    # With a service timeout, apprise sends from one small pool, which a few dead routes would fill. Its sockets time
    # out by themselves. A redirect would turn the POST into a GET, whose success would pass for delivery.
    asset = AppriseAsset(service_timeout=0, async_mode=False, http_redirects=False, app_id="Longshadow")
    try:
        service = Apprise.instantiate(url, asset=asset)
    except ValueError:
        return None
    if service is None or not service.enabled:
        return None
    service.optional = False  # or a failure would count as sent
    # A receiver that answers after we gave up has the notice, and would get it again. Apprise waits for 4 seconds.
    # It keeps the URL's own `rto` and `cto` on the instance, and times every step of SMTP by the latter.
    for limit in ("socket_read_timeout", *(["socket_connect_timeout"] if isinstance(service, NotifyEmail) else [])):
        vars(service).setdefault(limit, ANSWER_SECONDS)
    return service


def patience(url: str) -> float:
    """How long one try may wait for the receiver."""
    return sum(service.request_timeout) if (service := destination(url)) else 0.0


def send(url: str, notice: Notice) -> str:
    """Returns why it failed, if it did."""
    from apprise import Apprise, NotifyFormat, NotifyType
    from apprise.plugins.custom_json import NotifyJSON

    if (service := destination(url)) is None:
        return "apprise cannot use its URL"
    if isinstance(service, NotifyJSON):
        service.payload_extras["alert"] = notice.fields
    kind = NotifyType.FAILURE if notice.severity is Severity.RED else NotifyType.WARNING
    kind = NotifyType.SUCCESS if notice.is_recovery else kind
    began = time.monotonic()
    with Apprise(service).notify(notice.body, notice.title, kind, body_format=NotifyFormat.TEXT) as result:
        if result:
            return ""
        reason = " ".join(entry.message for entry in result.logs()) or "no reason given"
    if time.monotonic() - began >= (seconds := service.socket_read_timeout):
        return f"it did not answer in {seconds:g} s, and may get the notice twice. Its URL's rto=SECONDS sets that"
    # Any part of the URL but its scheme may be the secret.
    parts = [part for part in re.split(r"[:/@?&=]", url)[1:] if len(part) > 5]
    return clipped(redact(reason, [*parts, *map(unquote, parts)]), 300)
