"""What `longshadow doctor` checks."""

import os
from collections.abc import Iterator

from longshadow.core.model.errors import LongshadowError, PolicyError, StoreError
from longshadow.core.policy.schema import Profile
from longshadow.integrations.hooks import installing, policies
from longshadow.integrations.hooks.plugin_file import PluginFile
from longshadow.integrations.hooks.rehearsal import RehearsalError, rehearse
from longshadow.integrations.hooks.settings_file import SettingsError
from longshadow.integrations.hooks.switches import Fault, project_variables, switched_off
from longshadow.integrations.hooks.wiring import CLIENT_TIMEOUT, CURSOR, GEMINI, Client, Moment, Options
from longshadow.store import files
from longshadow.store.opening import open_database

_LOCK_WAIT_SECONDS = 5.0
_EFFECTS = {
    **dict.fromkeys(("LONGSHADOW_HOME", "XDG_STATE_HOME"), "Hooks that name their state folder ignore it"),
    "LONGSHADOW_POLICY": "Hooks that name their state folder use only what tightens in that policy",
}


class Note(str):
    """Worth knowing, but no fault."""


Outcome = str | Note | Fault


def check_client(client: Client, root: str) -> Iterator[Outcome]:
    """Nothing at all, if Longshadow is not installed for this client."""
    places = 0
    try:
        for path in installing.all_settings(client, root):
            settings = installing.open_settings(client, path)
            if wrapped := installing.wrapping(settings):
                yield Note(f"your own hook under {', '.join(wrapped)} in {path} calls Longshadow, and was not run")
            if (found := list(installing.installed(settings))) or wrapped:
                places += 1
                is_stale = isinstance(settings, PluginFile) and not settings.is_current
                yield from _check_installation(client, root, path, found, is_stale)
        if places:
            yield from (faults := list(switched_off(client, root)))
            if not faults:
                yield "no setting switches the hooks off"
            for variable, path in project_variables(client, root):
                yield Note(f"{path} sets {variable}. {_EFFECTS.get(variable, 'The hooks get that too')}")
    except SettingsError as error:
        yield Fault(str(error), f"{client.title} loads no hooks from a file that it cannot read.")
    if places and client is CURSOR:
        yield Note("these hooks follow Cursor's documentation, and have not been tested with Cursor itself")
    if places > 1:
        yield Note("installed both for you and for this project; keep one, or events may be recorded twice")


def servers_of(client: Client, root: str) -> set[str | None]:
    """Those that the installed hooks ask. None stands for the local store."""
    try:
        opened = [installing.open_settings(client, path) for path in installing.all_settings(client, root)]
    except SettingsError:
        return {None}
    return {found.options and found.options.server for settings in opened for found in installing.installed(settings)}


def check_server(
    server: str, options: Options | None = None, commands: dict[str, str] | None = None
) -> Iterator[Outcome]:
    """Given a client's installed commands, it tries those too, in a session of their own on the server."""
    from longshadow.integrations.hooks import serving

    try:
        me = serving.require_agent(server, token := serving.token_for(server))
        yield f"the server at {server} knows the token as the agent {me.name}"
        if me.fail_open:
            yield Note("the server's policy sets fail_open, but a hook that cannot reach it blocks all the same")
        if options is None or commands is None:
            return
        stops_harmless, stops_planted = rehearse(options, commands, None, token)
    except LongshadowError as error:
        yield Fault(str(error), "Every tool call is blocked until the server answers, and accepts an agent's token.")
        return
    if me.profiles.get(me.name, me.profile) is Profile.OBSERVE:
        yield Note("the server is observing: calls are recorded and judged, but nothing is stopped")
    elif not stops_planted:
        yield Fault("a command planted in a page was not stopped", "Look at [rules] in the server's policy.")
    else:
        yield "the installed command stops a call planted in a page; the server shows it in a session named doctor-..."
    yield Note("the server's policy stops even `ls`") if stops_harmless else "it lets a harmless call pass"


def check_store() -> Outcome:
    path = files.default_store()
    try:
        database = open_database(path, _LOCK_WAIT_SECONDS)
        try:
            with database.transaction():
                pass
        finally:
            database.close()
    except StoreError as error:
        return Fault(str(error), "Every tool call is blocked until this is mended, or the store is moved away.")
    return f"the store at {path} can be written"


def check_resident() -> Outcome:
    from longshadow import hook
    from longshadow.integrations.hooks.sockets import folder_in, process_id

    state = files.state_folder()
    if os.environ.get(hook.SWITCH) == "off":
        return Note(f"{hook.SWITCH} is off here, so each hook loads the guard anew")
    try:
        hook.connect(folder_in(state)).close()
    except (FileNotFoundError, ConnectionRefusedError):
        return "no resident process runs now; the next hook starts one"
    except TimeoutError:
        return Note(f"the resident process, {process_id(state)}, is busy or stopped, so hooks wait a second for it")
    except OSError:
        return Note(f"hooks load the guard anew, as {folder_in(state)} is not private or sockets are forbidden")
    return f"the resident process, {process_id(state)}, answers"


def _has_token(server: str) -> bool:
    from longshadow.integrations.hooks.serving import kept_token

    try:
        return bool(kept_token(server))
    except LongshadowError:
        return False


def _check_installation(
    client: Client, root: str, path: str, found: list[installing.Installed], is_stale: bool
) -> Iterator[Outcome]:
    options = (found[0].options if found else None) or Options(client)
    is_users = os.path.realpath(path) == os.path.realpath(installing.user_settings(client))
    scope = [] if is_users else ["--project"]
    reinstall = (
        f"Run: {installing.shell_words(['longshadow', 'install', *options._replace(home=None).words(), *scope])}"
    )
    covering = {each.event: each.handler for each in found if each.sees_everything and not each.handler.get("async")}
    commands = {event: str(covering[event]["command"]) for event in client.events if event in covering}
    if not all(each.is_quick for each in found):
        yield Note(f"the hooks in {path} start Python in full at each call. For quicker ones: {reinstall[5:]}")
    if fault := _why_not_to_run(path, options, commands, is_users, reinstall):
        yield fault
        return
    if is_stale:
        yield Fault(f"the code in {path} is not the plugin of this Longshadow", reinstall)
    if client is CURSOR and not options.observe and not covering[client.event_at(Moment.CALL)].get("failClosed"):
        yield Fault(f"the hook in {path} lacks failClosed, so a call would run if it timed out", reinstall)
    needed = CLIENT_TIMEOUT * (1000 if client is GEMINI else 1)
    timeouts = (handler.get("timeout", needed) for handler in covering.values())
    if any(not isinstance(timeout, int | float) or timeout < needed for timeout in timeouts):
        yield Fault(f"a hook in {path} has so short a timeout that a slow call would run unjudged", reinstall)
    else:
        yield f"hooks for {len(covering)} events in {path}"
    if options.server:
        yield from check_server(options.server, options, commands)
    else:
        yield from _check_locally(root, options, commands, reinstall)


def _why_not_to_run(
    path: str, options: Options, commands: dict[str, str], is_users: bool, reinstall: str
) -> Fault | None:
    client = options.client
    if missing := [event for event in client.events if event not in commands]:
        return Fault(f"{path} has no hook that covers all of {', '.join(missing)}", reinstall)
    expected = [
        {event: installing.command_for(options, moment, is_quick=is_quick) for event, moment in client.events.items()}
        for is_quick in (True, False)
    ]
    if not is_users and options.server and not _has_token(options.server):  # nor may they lead a token elsewhere
        return Fault(f"the hooks in {path} name a server that you have not signed in to, and were not run", reinstall)
    if not is_users and commands not in expected:  # They may have come with a cloned repository.
        return Fault(
            f"the commands in {path} are not the ones that this Longshadow installs, and were not run", reinstall
        )
    if not options.home:
        return Fault(f"the hooks in {path} let a project's settings choose the store and the policy", reinstall)
    if os.path.realpath(options.home) != os.path.realpath(files.state_folder()):
        what = f"the hooks in {path} keep their state in {options.home}, but commands here use {files.state_folder()}"
        return Fault(what, f"Set LONGSHADOW_HOME to the first, or move the hooks to the second. {reinstall}")
    return None


def _check_locally(root: str, options: Options, commands: dict[str, str], reinstall: str) -> Iterator[Outcome]:
    try:
        policy = policies.user_policy(options)
        observes = policy.profile is Profile.OBSERVE
        offered = options._replace(offered_policy=os.environ.get("LONGSHADOW_POLICY"))
        for project_path in policies.further_paths(root, offered):
            policy, is_held_back = policies.combined(policy, policies.ProjectPolicy.read(project_path), options)
            if is_held_back:
                yield Note(f"the hooks use {policies.set_aside(project_path)}")
    except PolicyError as error:
        yield Fault(str(error), "Every tool call is blocked until the policy is mended.")
        return
    policy_path = policies.user_policy_path(options)
    try:
        stops_harmless, stops_planted = rehearse(
            options, commands, policy_path if os.path.exists(policy_path) else None
        )
    except RehearsalError as error:
        yield Fault(str(error), reinstall)
        return
    if observes or policy.profile is Profile.OBSERVE:
        yield Note("observing: calls are recorded and judged, but nothing is stopped")
    elif not stops_planted:
        yield Fault("a command planted in a page was not stopped", f"Look at [rules] in {policy_path}. {reinstall}")
    else:
        yield "the installed command stops a call planted in a page"
    yield Note("your policy stops even `ls`") if stops_harmless else "it lets a harmless call pass"
    if policy.fail_open:
        yield Note("fail_open is set: calls that cannot be judged will run")
