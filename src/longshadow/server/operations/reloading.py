"""Following the policy and the alerts file while the server runs. Each replica reads its own copies."""

import copy
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import NamedTuple, cast

from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Policy
from longshadow.reports.wording import visible
from longshadow.runtime.config import load_policy
from longshadow.runtime.local import Local
from longshadow.runtime.review import background
from longshadow.runtime.review.follow import unread
from longshadow.server.operations.alerts import Alerts, NewAlert
from longshadow.server.operations.config import LARGEST_FILE, Event
from longshadow.server.operations.tenant_policies import TenantPolicies
from longshadow.server.service import Service
from longshadow.store.server.alerts import Details, held
from longshadow.store.server.tallies import HOUR

POLL_SECONDS = 0.5
SETTLE_SECONDS = 1.0
SETTLE_IF_SHORTENED_SECONDS = 10.0
RETRY_SECONDS = 15.0
ABANDONED_SECONDS = 30.0
_log = logging.getLogger("longshadow.server")


class Version(NamedTuple):
    content: bytes | None
    inode: int = 0


def _version(path: str) -> Version:
    """By content, and through the path each time, so that renames, swapped links and coarse clocks all show."""
    try:
        with open(path, "rb") as file:
            return Version(file.read(4 * LARGEST_FILE + 4), os.fstat(file.fileno()).st_ino)
    except OSError:
        return Version(None)


class FollowedFile:
    def __init__(
        self, kind: str, path: str, load: Callable[[str], Callable[[], None]], *, is_awaited: bool = False
    ) -> None:
        """`load` raises LongshadowError, or returns what puts the file in force. An awaited one may not exist yet."""
        self._is_awaited = is_awaited
        self.kind, self.path, self._load = kind, path, load
        self._in_force = self._seen = _version(path)
        # The first round loads it again, as it may have changed since the server first read it.
        self._due: float | None = 0.0
        self._is_first = True
        self.fault = ""

    def unsettled(self) -> "FollowedFile":
        """For one that has just appeared, and may still be being written."""
        self._due = time.monotonic() + SETTLE_SECONDS
        return self

    def poll(self) -> bool:
        """Whether it was judged just now."""
        version, now = _version(self.path), time.monotonic()
        if version != self._seen:
            is_in_place = version.inode == self._seen.inode and self._is_cut(version)
            self._seen, self._due = version, now + (SETTLE_IF_SHORTENED_SECONDS if is_in_place else SETTLE_SECONDS)
        if self._due is None or now < self._due:
            return False
        if self._is_awaited and not os.path.lexists(self.path):
            was_refused, self.fault, self._due, self._is_first = bool(self.fault), "", 0.0, False
            return was_refused
        try:
            self._check_whole(version)
            put_in_force = self._load(self.path)
            if _version(self.path) != version:
                return False
            put_in_force()
        except Exception as error:
            fault = str(error) if isinstance(error, LongshadowError) else f"{self.path}: {type(error).__name__}"
            fault = visible(fault)
            if fault != self.fault:
                _log.error("The %s was refused, and the one before stays in force: %s", self.kind, fault)
            # What it needs, such as a model or a program, may yet arrive.
            self.fault, self._due = fault, now + RETRY_SECONDS
        else:
            if self.fault or not self._is_first:
                _log.info("The %s was reloaded from %s.", self.kind, self.path)
            self.fault, self._due, self._in_force, self._is_awaited = "", None, version, False
        self._is_first = False
        return True

    def _is_cut(self, version: Version) -> bool:
        old, new = self._in_force.content, version.content
        return old is not None and new is not None and bool(new) and old.startswith(new) and old.strip() != new.strip()

    def _check_whole(self, version: Version) -> None:
        """Half a TOML file is often valid, and says less than the whole."""
        old, new = self._in_force.content, version.content
        if old is None or new is None or old == new:
            return
        if not new.removeprefix(b"\xef\xbb\xbf").strip():
            raise LongshadowError(f"{self.path}: it is empty, as if half-written. For the defaults, write a comment")
        if self._is_cut(version) and not new.endswith(b"\n"):
            raise LongshadowError(f"{self.path}: it breaks off, as if half-written. If it is whole, end its last line")


class Files:
    def __init__(self, service: Service, alerts: Alerts) -> None:
        self._service, self._alerts = service, alerts
        self.followed: dict[str, FollowedFile] = {}
        self._unreported: set[str] = set()
        self._causes: dict[str, set[str]] = {}

    def poll(self) -> None:
        for key, file in self.followed.items():
            if file.poll() and (file.fault or self._causes.get(key)):
                self._unreported.add(key)
        for key in sorted(self._unreported):
            self._report(key, self.followed[key])
            self._unreported.discard(key)

    def refused(self) -> dict[str, bool]:
        """By kind of file. A tenant's counts as the policy, since its name is not for others to see."""
        found: dict[str, bool] = {}
        for key, file in self.followed.items():
            kind = key.partition(":")[0]
            found[kind] = found.get(kind, False) or bool(file.fault)
        return found

    def _report(self, key: str, file: FollowedFile) -> None:
        """Replicas with the same fault share one alert."""
        now, severity = time.time(), self._alerts.config.severity_of(Event.BAD_FILE)
        cause = f"file:{key}:{sha256(file.fault.encode(errors='replace')).hexdigest()[:16]}"
        with self._service.database.transaction() as connection:
            for earlier in self._causes.get(key, set()) - {cause}:
                ending = "" if file.fault else f"The {file.kind} is good again, and in force."
                self._alerts.end(connection, held(connection, tenant="", cause=earlier), ending, now)
            if file.fault and severity:
                details = Details(f"The {file.kind} was refused", f"{file.fault[:2000]} (The old one stays in force.)")
                new = NewAlert("", Event.BAD_FILE.value, cause, severity, details)
                self._alerts.open(connection, new, now, counts=False)
        self._causes[key] = {cause} if file.fault else set()


def _nothing(*given: object) -> None:
    """In place of None, since a check may be between testing a hook and calling it."""


class PolicyInForce:
    def __init__(self, service: Service) -> None:
        self._local, self._engine = cast(Local, service.guard._backend), service.engine
        self._reviewing = self._engine
        self._tenants = TenantPolicies(self._engine, service.settings.tenant_policies)

    def follow_tenants(self, files: Files) -> None:
        """Each file that is new in their folder."""
        for tenant in self._tenants.listed():
            if (key := f"policy:{tenant}") not in files.followed:
                file = FollowedFile("tenant's policy", self._tenants.path_of(tenant), partial(self._load_for, tenant))
                files.followed = files.followed | {key: file.unsettled()}  # others may be going through it

    def _load_for(self, tenant: str, path: str) -> Callable[[], None]:
        return partial(self._tenants.put_in_force, tenant, self._tenants.read(tenant))

    def load(self, path: str) -> Callable[[], None]:
        policy = load_policy(path, [rule.name for rule in self._engine.rules])
        tenants = self._tenants.over(policy)

        def put_in_force() -> None:
            self._put_in_force(policy)
            self._engine.tenant_policies.update(tenants)

        return put_in_force

    def _put_in_force(self, policy: Policy) -> None:
        engine = self._engine
        if policy.review == engine.policy.review:
            engine.policy = self._reviewing.policy = policy
            return
        # The new lane is built on a twin, so that a missing model leaves the old policy and lane as they are.
        twin = copy.copy(engine)
        twin.policy, twin.before_check, twin.after_recording = policy, None, None
        new_lane, old_lane = background.attach(twin, background=True), self._local._lane
        engine.before_check, engine.after_recording = twin.before_check or _nothing, twin.after_recording or _nothing
        engine.policy, self._reviewing, self._local._lane = policy, twin, new_lane
        if old_lane:
            old_lane.close()

    def review_abandoned(self) -> None:
        """A session in use is left to the replica that serves it, or a model would be asked twice."""
        now, current = time.time(), self._local._lane
        for worker in current.workers if current else ():
            in_use = set(unread(self._engine, worker.part.name, now - ABANDONED_SECONDS))
            for who in unread(self._engine, worker.part.name, now - HOUR):
                if who not in in_use:
                    worker.nudge(who)
