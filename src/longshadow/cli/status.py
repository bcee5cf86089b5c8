"""`longshadow status`."""

import os
import shlex
import time
from collections.abc import Iterator

import click

from longshadow.cli.answering import opened
from longshadow.cli.options import policy_option, store_option
from longshadow.cli.terminal import local_time, say
from longshadow.core.model.approvals import Request
from longshadow.core.model.errors import PolicyError
from longshadow.core.policy.schema import Policy, Profile, Reader
from longshadow.integrations.hooks import installing, policies
from longshadow.integrations.hooks.settings_file import SettingsError
from longshadow.integrations.hooks.switches import switched_off
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, CLIENTS, Client, Options
from longshadow.reports.wording import clipped, counted, one_line
from longshadow.runtime import approvals, obstacles, recent
from longshadow.runtime.backups import archives
from longshadow.runtime.engine import Engine
from longshadow.runtime.readers import local
from longshadow.store import files, upkeep

_DAY, _SHOWN, _WIDTH = 86400, 5, 108


@click.command("status")
@policy_option
@store_option
def command(policy_file: str | None, store: str | None) -> None:
    """Show what is guarded in this folder, the policy and readers in force, what waits, and the last day's stops.

    It only reads. `longshadow doctor` proves that the hooks block.
    """
    root = os.getcwd()
    found = [each for client in CLIENTS.values() for each in _installations(client, root)]
    _section("Guarded", [line for line, _ in found] or ["No coding agent here. Run: longshadow install"])
    installed = [options for _, options in found if options]
    here = [options for options in installed if not options.server]
    if installed and not here and not policy_file:
        _section("Policy", ["The server's. What follows is only of this machine's store."])
    else:
        _policies([each._replace(policy=policy_file or each.policy) for each in here or [Options(CLAUDE_CODE)]], root)
    options = next(iter(here), Options(CLAUDE_CODE))
    store = store or (options.home and os.path.join(options.home, "longshadow.db")) or None
    if not os.path.exists(store or files.default_store()) and not click.get_current_context().params["store"]:
        _section("Store", [f"Nothing has been recorded at {store or files.default_store()} yet."])
        return
    with opened(store) as engine:
        _store(engine)


def _section(title: str, lines: list[str]) -> None:
    say(*(f"{title if not at else '':10}{line}" for at, line in enumerate(lines)))


def _policies(installed: list[Options], root: str) -> None:
    """Clients may have been installed with different ones."""
    clients: dict[tuple[str, ...], list[str]] = {}
    readers = []
    for options in installed:
        lines, policy = _policy(options, root)
        clients.setdefault(tuple(lines), []).append(options.client.title)
        readers += [_readers(policy.reader)] if policy else []
    for at, ((first, *rest), titles) in enumerate(clients.items()):
        whose = f"{', '.join(dict.fromkeys(titles))}: " if len(clients) > 1 else ""
        _section("" if at else "Policy", [whose + first, *rest])
    _section("Readers", list(dict.fromkeys(readers)))


def _installations(client: Client, root: str) -> Iterator[tuple[str, Options | None]]:
    try:
        for path in installing.all_settings(client, root):
            if hooks := list(installing.installed(installing.open_settings(client, path))):
                options = hooks[0].options
                covered = {hook.event for hook in hooks if hook.sees_everything and not hook.handler.get("async")}
                is_whole = covered >= set(client.events)
                yield f"{client.title}, in {path}{_caveat(client, root, options, is_whole)}", options
    except SettingsError as error:
        yield f"{client.title}: NOT GUARDED, {error}", None


def _caveat(client: Client, root: str, options: Options | None, is_whole: bool) -> str:
    if not is_whole or any(switched_off(client, root)):
        return ": NOT IN FORCE. Run: longshadow doctor"
    if options and options.server:
        return f": judged, and answered, at {options.server}"
    return ": observing, so nothing is stopped" if options and options.observe else ""


def _policy(options: Options, root: str) -> tuple[list[str], Policy | None]:
    path = policies.user_policy_path(options)
    lines = [path if os.path.exists(path) else "Built-in defaults"]
    options = options._replace(offered_policy=os.environ.get("LONGSHADOW_POLICY") if options.home else None)
    policy = Policy(profile=Profile.OBSERVE) if options.observe else Policy()
    try:
        policy = policies.user_policy(options)
        for further in policies.further_paths(root, options):
            policy, is_held_back = policies.combined(policy, policies.ProjectPolicy.read(further), options)
            lines.append(f"and {policies.set_aside(further) if is_held_back else further}")
    except PolicyError as error:
        fate = "run UNJUDGED" if policy.fail_open or policy.profile is Profile.OBSERVE else "are blocked"
        return [f"BROKEN, so calls {fate}: {error}"], None
    lines[0] += f"; profile {policy.profile}" + ("; calls that cannot be judged run" if policy.fail_open else "")
    return lines, policy


def _readers(settings: Reader) -> str:
    why_off = local.why_off(settings) or ("" if local.is_ready(settings.folder) else "run `longshadow reader fetch`")
    endpoint = f"{settings.model} at {settings.url}" if settings.url else settings.client
    in_force = ", ".join(filter(None, ("words", "" if why_off else "the local model", endpoint)))
    return in_force + (f". No local model: {why_off}" if why_off else "")


def _store(engine: Engine) -> None:
    database, start = engine.database, time.time() - _DAY
    is_default = os.path.realpath(database.path) == os.path.realpath(files.default_store())
    where = "" if is_default else f" --store {'URL' if database.is_shared else shlex.quote(database.path)}"
    waiting, day = approvals.pending(engine), recent.since(database, start)
    heading = f"{counted(len(waiting), 'call')}. Run: longshadow approve{where}" if waiting else "Nothing"
    _section("Waiting", [heading, *map(_waiting, waiting[:_SHOWN])])
    stopped = sum(stop.is_enforced for stop in day.stops)
    totals = f"{counted(day.calls, 'call')} in {counted(day.sessions, 'session')}, {stopped:,} stopped"
    totals += f", {observed:,} more only observed" if (observed := len(day.stops) - stopped) else ""
    rules = ", ".join(f"{rule} {count}" for rule, count in day.by_rule.most_common())
    _section("Last day", [totals, *filter(None, [rules]), *map(_stop, day.stops[-_SHOWN:])])
    if halted := [each.id for each in upkeep.sessions(database) if each.updated >= start and _is_halted(engine, each)]:
        _section("Halted", [f"longshadow resume {shlex.quote(id)}{where}" for id in halted[:_SHOWN]])
    if backups := archives.listed(files.backups_folder(database.path)):
        latest = local_time(backups[0].time, "%Y-%m-%d %H:%M")
        summary = f"{len(backups):,} of destroyed work, the latest from {latest}"
        _section("Backups", [f"{summary}. Run: longshadow restore{where}"])


def _is_halted(engine: Engine, session: upkeep.StoredSession) -> bool:
    with engine.database.transaction(write=False) as connection:
        return bool(obstacles.next_state(engine, connection, session.tenant, session.number).halted)


def _waiting(request: Request) -> str:
    return clipped(one_line(f"{request.id}  {request.findings[0].message}"), _WIDTH)


def _stop(stop: recent.Stop) -> str:
    return clipped(one_line(f"{local_time(stop.time, '%H:%M')} {stop.outcome}: {stop.finding.message}"), _WIDTH)
