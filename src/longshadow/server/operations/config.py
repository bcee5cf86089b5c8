"""The alerts file. docs/fleet/alerts.md describes each key."""

import math
import os
import re
import shutil
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, structs

from longshadow.assess import thresholds
from longshadow.core.model.errors import LongshadowError, PolicyError
from longshadow.core.policy.parse import fault_in, read_toml, suggestion
from longshadow.core.policy.schema import Name, Profile, Quantity, Section
from longshadow.server.operations import measures
from longshadow.server.operations.notices import destination
from longshadow.store.files import read_text
from longshadow.store.server.alerts import Severity
from longshadow.store.server.tallies import MINUTE, MINUTES_KEPT_SECONDS

EVERY_TENANT = "*"
LARGEST_FILE = 1024 * 1024
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_LONGEST_HOOK_SECONDS = 3600
_NAMED_TABLES = ("routes", "watches", "playbooks")


class AlertsError(LongshadowError):
    """The alerts file cannot be read, or holds an unknown key or a bad value."""


class Event(StrEnum):
    APPROVAL = "approval"
    DENIAL = "denial"
    HALT = "halt"
    WOULD_STOP = "would-stop"
    GUARD_ERROR = "guard-error"
    BAD_FILE = "bad-file"
    PLAYBOOK_FAILED = "playbook-failed"
    STORE_DOWN = "store-down"


class Action(StrEnum):
    PAUSE = "pause"
    DISABLE_TOOL = "disable-tool"
    QUARANTINE_SOURCE = "quarantine-source"
    SWITCH_PROFILE = "switch-profile"
    RESTART = "restart"


CALL_EVENTS = (Event.APPROVAL, Event.DENIAL, Event.HALT, Event.WOULD_STOP, Event.GUARD_ERROR)
_AMBER_EVENTS = (Event.APPROVAL, Event.DENIAL, Event.WOULD_STOP)
_OWN_KEY = {
    Action.DISABLE_TOOL: "tool",
    Action.QUARANTINE_SOURCE: "source",
    Action.SWITCH_PROFILE: "profile",
    Action.RESTART: "command",
}


class Route(Section, frozen=True):
    url: str = ""
    tenant: str = ""
    severities: tuple[Severity, ...] = tuple(Severity)
    only: tuple[Name, ...] | None = None

    def takes(self, tenant: str, source: str, severity: Severity) -> bool:
        return tenant == self.tenant and severity in self.severities and (self.only is None or source in self.only)


class Scoped(Section, frozen=True):
    tenant: str = ""
    agents: tuple[Name, ...] | None = None

    def covers(self, tenant: str, agent: str) -> bool:
        return self.tenant in (tenant, EVERY_TENANT) and (self.agents is None or agent in self.agents)


class Watch(Scoped, frozen=True):
    threshold: str = ""
    window_minutes: Annotated[int, Meta(ge=1)] = 5

    @property
    def parsed(self) -> thresholds.Threshold:
        return _threshold(self.threshold)


class Playbook(Scoped, frozen=True):
    when: str = ""
    do: Action | None = None
    severity: Severity = Severity.AMBER
    """The least at which it runs."""
    tool: Name | None = None
    source: Name | None = None
    profile: Profile | None = None
    command: tuple[Name, ...] | None = None
    timeout_seconds: Annotated[float, Meta(ge=0.1)] = 60


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    calm_minutes: Quantity = 5
    events: dict[str, Literal["off", "amber", "red"]] = {}
    metrics: dict[str, Name] = {}
    """The operator's own, with their units."""
    routes: dict[str, Route] = {}
    watches: dict[str, Watch] = {}
    playbooks: dict[str, Playbook] = {}

    def severity_of(self, event: Event) -> Severity | None:
        setting = self.events.get(event, "amber" if event in _AMBER_EVENTS else "red")
        return None if setting == "off" else Severity(setting)


def load_config(path: str) -> Config:
    """Raises AlertsError, naming the file, the key and what to write instead. It never repeats a route's URL."""
    text = read_text(path, LARGEST_FILE, AlertsError)
    try:
        if not text.strip():
            raise AlertsError("it is empty, as if half-written. For the defaults, write a comment")
        return _checked(_converted(read_toml(text, path)))
    except PolicyError as error:
        raise AlertsError(str(error)) from None
    except AlertsError as error:
        raise AlertsError(f"{path}: {error}") from None


def _converted(data: dict[str, Any]) -> Config:
    for table in _NAMED_TABLES:  # "" is a tenant's name, though no other text may be empty
        for entry in data[table].values() if isinstance(data.get(table), dict) else ():
            if isinstance(entry, dict) and entry.get("tenant") == "":
                del entry["tenant"]
    try:
        return msgspec.convert(data, Config)
    except msgspec.ValidationError as error:
        fault = fault_in(data, Config) or str(error)
        raise AlertsError(re.sub(r"(?s)^(routes\.[^:]*\.url): .*", r"\1: write one URL, in quotes.", fault)) from None


def _checked(config: Config) -> Config:
    if not math.isfinite(config.calm_minutes):
        raise AlertsError("calm_minutes: write a number from 0 up.")
    for table in _NAMED_TABLES:
        for name in getattr(config, table):
            if not _NAME.fullmatch(name):
                raise AlertsError(f"{table}: {name!r} is not a name. Use up to 64 letters, digits, - and _.")
    for name in config.events:
        _need_known(f"events.{name}", name, "event", map(str, Event))
    for name, unit in config.metrics.items():
        _check_metric(name, unit)
    for name, watch in config.watches.items():
        _check_watch(name, watch, config)
    for name, playbook in config.playbooks.items():
        _check_playbook(f"playbooks.{name}", playbook, config)
    routes = {name: _checked_route(f"routes.{name}", route, config) for name, route in config.routes.items()}
    return structs.replace(config, routes=routes)


def _need_known(key: str, name: str, kind: str, known: Iterable[str]) -> None:
    if name not in (choices := list(known)):
        raise AlertsError(f"{key}: there is no {kind} {name!r}. {suggestion(name, choices)}")


def _check_keys(key: str, entry: Section, *needed: str) -> None:
    for name, value in structs.asdict(entry).items():
        if value == () or (name in needed and not value):
            raise AlertsError(
                f"{key}.{name}: {'missing or empty' if name in needed else 'an empty list matches nothing'}."
            )


def _check_metric(name: str, unit: str) -> None:
    if not re.fullmatch(r"%|[A-Za-z][A-Za-z/]{0,30}", unit):
        raise AlertsError(f'metrics.{name}: write its unit as one word, such as "ms", "count" or "fraction".')
    if fault := measures.fault_in_name(name):
        raise AlertsError(f"metrics.{name}: {fault}")


def _checked_route(key: str, route: Route, config: Config) -> Route:
    def value_of(found: re.Match[str]) -> str:
        if not (value := os.environ.get(found[1], "").strip()):
            raise AlertsError(f"{key}.url: the environment variable {found[1]} is not set.")
        return value

    _check_keys(key, route, "url")
    if route.tenant == EVERY_TENANT:
        raise AlertsError(f"{key}.tenant: a route serves one tenant, so that nobody hears of another's agents.")
    for source in route.only or ():
        _need_known(f"{key}.only", source, "event or watch", [*map(str, Event), *config.watches])
    url = _VARIABLE.sub(value_of, route.url).strip()
    if destination(url) is None:
        forms = "jsons://HOST/PATH for a webhook, mailtos://... for e-mail, or slack://..."
        raise AlertsError(f"{key}.url: apprise cannot use this URL. Write {forms}")
    return structs.replace(route, url=url)


@lru_cache(1024)
def _threshold(text: str) -> thresholds.Threshold:
    return thresholds.parse(f"[{thresholds.Group.OPERATIONAL}]\n{' '.join(text.split())}", "")[0]


def _check_watch(name: str, watch: Watch, config: Config) -> None:
    key = f"watches.{name}"
    _check_keys(key, watch, "threshold")
    if name in set(Event):
        raise AlertsError(f"{key}: an event has this name. Choose another.")
    if "#" in watch.threshold:
        raise AlertsError(f"{key}.threshold: put comments outside the quotes.")
    try:
        threshold = watch.parsed
    except LongshadowError as error:
        raise AlertsError(f"{key}.threshold: {str(error).partition(': ')[2]}") from None
    if (threshold.windows + 1) * watch.window_minutes * MINUTE > MINUTES_KEPT_SECONDS:
        raise AlertsError(f"{key}: its windows, and one more, must fit in the two days for which minutes are kept.")
    known = measures.catalogue(config.metrics)
    for metric in sorted(threshold.metrics):
        _need_known(f"{key}.threshold", metric, "metric", known)
    blank = {metric: thresholds.Measure([0.0] * threshold.windows, known[metric].unit) for metric in threshold.metrics}
    for condition, _ in threshold.steps:
        for comparison in condition.comparisons():
            if wrong_unit := comparison.gap(blank):
                raise AlertsError(f"{key}.threshold: {wrong_unit}.")


def _check_playbook(key: str, playbook: Playbook, config: Config) -> None:
    _check_keys(key, playbook, "when", "do")
    _need_known(f"{key}.when", playbook.when, "event of a call, or watch,", [*map(str, CALL_EVENTS), *config.watches])
    for action, name in _OWN_KEY.items():
        if action is not playbook.do and getattr(playbook, name) is not None:
            raise AlertsError(f'{key}.{name}: this goes only with do = "{action}".')
    needed = _OWN_KEY.get(playbook.do) if playbook.do else None
    if needed and (playbook.when in config.watches or needed not in ("tool", "source")):  # an event brings its own
        _check_keys(key, playbook, needed)
    _check_can_run(key, playbook, config)
    if playbook.timeout_seconds > _LONGEST_HOOK_SECONDS:
        raise AlertsError(f"{key}.timeout_seconds: at most {_LONGEST_HOOK_SECONDS}.")
    if playbook.command and ("\0" in "".join(playbook.command) or not shutil.which(playbook.command[0])):
        raise AlertsError(f"{key}.command: {playbook.command[0]!r} cannot be run. List a program, then each argument.")


def _check_can_run(key: str, playbook: Playbook, config: Config) -> None:
    if (watch := config.watches.get(playbook.when)) is None:
        severity = config.severity_of(Event(playbook.when))
        if severity is None or severity.rank < playbook.severity.rank:
            raise AlertsError(f"{key}: it would never run, because events.{playbook.when} is {severity or 'off'}.")
    elif EVERY_TENANT not in (watch.tenant, playbook.tenant) and watch.tenant != playbook.tenant:
        raise AlertsError(f"{key}.tenant: it would never run, because watches.{playbook.when} has another tenant.")
    elif all(Severity(level.value).rank < playbook.severity.rank for _, level in watch.parsed.steps):
        raise AlertsError(f"{key}: it would never run, because watches.{playbook.when} is never red.")
