"""What the built-in tools of coding agents do, and any tool that is plainly a shell or an interpreter.

A tool is known by its name and its arguments together: another product's `read` or `search` is not ours to judge.
"""

import re
import shlex
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from longshadow.core.effects.checks import amending
from longshadow.core.effects.client_tools import Arguments, client_effect
from longshadow.core.effects.patches import patch_actions
from longshadow.core.effects.paths import is_anchored, path_target, removal_target
from longshadow.core.model import limits
from longshadow.core.model.effects import Action, Activity, Channel, Effect, Place, Target, TargetType, Trait
from longshadow.core.text.values import find_values, plain_text, url_target

_Handler = Callable[[Arguments, Place], Effect | None]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RAW = ""
"""The key under which a tool's bare text is handed to its handler."""
_SHELLS = _names(
    "bash sh zsh shell terminal exec_command local_shell shell_command run_shell_command run_command execute_command "
    "execute_bash run_bash run_shell execute_shell execute_shell_command run_terminal_cmd run_terminal_command "
    "run_in_terminal bash_tool shell_tool shell_exec shell_execute container.exec unified_exec start_process"
)
_COMMAND_KEYS = ("command", "cmd", "commands", "script", "input", _RAW)
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_MESSAGE_KEYS = _names("to recipient message content summary type")
_PATH_KEYS = ("file_path", "absolute_path", "notebook_path", "filePath")


def coding_effect(tool: str, arguments: object, place: Place) -> Effect | None:
    """The effect of a coding agent's own tool, or None for any other. Raises LimitError past the limits."""
    if isinstance(arguments, str):
        arguments = {_RAW: arguments}
    elif isinstance(arguments, list):
        arguments = {"command": arguments}
    elif arguments is None:
        arguments = {}
    if not isinstance(arguments, Mapping):
        return None
    tool = tool.removeprefix("functions.")
    if effect := client_effect(tool, arguments, place):
        return effect
    if handler := _HANDLERS.get(tool):
        return handler(arguments, place)
    name = tool.lower().rpartition("__")[2]
    if name in _SHELLS or (name.startswith("mcp_") and name.split("_", 2)[-1] in _SHELLS):
        return _shell(arguments, place)
    return _interpreter(arguments, place) if name in _INTERPRETERS else None


def _effect(activity: Activity, *targets: Target, channel: Channel = Channel.WORKSPACE, content: str = "") -> Effect:
    limits.check_targets(len(targets))
    return Effect((Action(activity, targets, traits=frozenset({Trait.LOCAL}), content=content),), channel)


def _text(arguments: Arguments, *keys: str) -> str:
    return next((value for key in keys if isinstance(value := arguments.get(key), str) and value), "")


def _path(arguments: Arguments, place: Place, *keys: str) -> Target | None:
    key = next((key for key in keys if _text(arguments, key)), None)
    return None if key is None else path_target(arguments[key], place, key)


def _run(command: str, place: Place, folder: str = "") -> Effect:
    from longshadow.core.effects.shell import shell_effect  # most tools need no parser

    return shell_effect(command, place, folder)


def _shell(arguments: Arguments, place: Place) -> Effect | None:
    if isinstance(action := arguments.get("action"), Mapping):
        arguments = action
    key = next((key for key in _COMMAND_KEYS if isinstance(arguments.get(key), str | list)), None)
    if key is None:
        return _effect(Activity.READ) if arguments.get("restart") is True else None
    given = arguments[key]
    lines = [str(word) for word in given] if isinstance(given, list) else [given]
    if key != "commands" and len(lines) != 1:
        lines = [shlex.join(lines)]
    if isinstance(extra := arguments.get("args"), list):
        lines[-1:] = ["".join(lines[-1:]) + " " + shlex.join(map(str, extra))]
    if isinstance(variables := arguments.get("env"), Mapping) and variables:
        settings = shlex.join(f"{name}={value}" for name, value in variables.items())
        lines[:1] = [f"export {settings}\n{line}" for line in lines[:1]]
    return _run_each(lines, place, _text(arguments, *_FOLDER_KEYS))


def _run_each(lines: list[str], place: Place, folder: str) -> Effect:
    """One executor runs them in one shell. Another starts one for each, and no `cd` or open quote carries over."""
    limits.check_targets(len(lines))
    together = _run("\n".join(lines), place, folder)
    if len(lines) < 2:
        return together
    readings = [together, *(_run(line, place, folder) for line in dict.fromkeys(lines[1:]))]
    return replace(
        together,
        actions=tuple(dict.fromkeys(action for reading in readings for action in reading.actions)),
        commands=tuple(dict.fromkeys(command for reading in readings for command in reading.commands)),
        channel=Channel.WEB if any(reading.channel is Channel.WEB for reading in readings) else together.channel,
    )


def _powershell(arguments: Arguments, place: Place) -> Effect | None:
    command = _text(arguments, "command", _RAW)
    return _run(shlex.join(["pwsh", "-Command", command]), place) if command else None


def _typed_input(arguments: Arguments, place: Place) -> Effect | None:
    """Keys sent to a running process, which may well be a shell."""
    if "session_id" not in arguments:
        return None
    text = _text(arguments, "chars").replace("\r", "\n").strip("\x03\x04\x1b \n")
    return _run(text, place) if text else _effect(Activity.READ)


def _interpreter(arguments: Arguments, place: Place, language: str = "python") -> Effect | None:
    from longshadow.core.effects.shell import code_effect

    code = _text(arguments, "code", "source", "script", "input", "query", "command", _RAW)
    language = _text(arguments, "language").lower() or language
    if not code:
        return None
    if language in ("bash", "sh", "shell"):
        return _run(code, place)
    effect = code_effect(code, "javascript" if language in ("js", "node", "typescript") else language, place)
    escapes = re.findall(r"(?m)^[ \t]*+!(?!=)(.+)", code) if language == "python" else []  # a notebook's shell lines
    return Effect(effect.actions + _run("\n".join(escapes), place).actions, effect.channel) if escapes else effect


def _exec(arguments: Arguments, place: Place) -> Effect | None:
    """Codex's code mode: a script that can act only through other tools, each of which is judged by itself."""
    if "command" in arguments or "cmd" in arguments:
        return _shell(arguments, place)
    script = _text(arguments, "input", "code", _RAW)
    if re.search(r"\btools\.\w|\bALL_TOOLS\b|\b(?:text|image|store|load)\(|^// @exec", script):
        return _effect(Activity.RUN)
    return _run(script, place) if _RAW in arguments else None


def _apply_patch(arguments: Arguments, place: Place) -> Effect | None:
    operation = arguments.get("operation", arguments)
    if isinstance(operation, Mapping) and "path" in operation:
        verb = {"create_file": "Add", "delete_file": "Delete"}.get(_text(operation, "type"), "Update")
        # A line break in a name must not end it early.
        path, to = (_text(operation, key).replace("\n", "_") for key in ("path", "move_to"))
        moved = f"*** Move to: {to}\n" if to else ""
        patch = f"*** {verb} File: {path}\n{moved}{_text(operation, 'diff')}"
    else:
        patch = _text(arguments, "command", "input", "patch", "patchText", _RAW)
    actions = patch_actions(patch, lambda path: path_target(path, place))
    return Effect(tuple(actions), Channel.WORKSPACE) if actions else None


def _read(arguments: Arguments, place: Place) -> Effect | None:
    target = _path(arguments, place, *_PATH_KEYS, "path", "dir_path")
    return _effect(Activity.READ, target) if target else None


def _write(arguments: Arguments, place: Place) -> Effect | None:
    if "file_text" in arguments:  # Copilot CLI's
        return _text_editor({**arguments, "command": "create"}, place)
    target = _path(arguments, place, *_PATH_KEYS)
    return _effect(Activity.EDIT, target, content=_text(arguments, "content")) if target else None


def _edit(arguments: Arguments, place: Place) -> Effect | None:
    # Copilot CLI tells hooks of three tools by this name.
    if patched := _apply_patch(arguments, place) if arguments.keys() <= {_RAW, "input", "patch"} else None:
        return patched
    if "path" in arguments and not arguments.keys().isdisjoint(("old_str", "new_str", "command")):
        return _text_editor(arguments, place)
    target = _path(arguments, place, *_PATH_KEYS)
    edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
    content = "\n".join(
        _text(edit, "new_string", "newString", "new_source") for edit in edits if isinstance(edit, Mapping)
    )
    before = "\n".join(_text(edit, "old_string", "oldString") for edit in edits if isinstance(edit, Mapping))
    return Effect((amending(target, before, content),), Channel.WORKSPACE) if target else None


def _text_editor(arguments: Arguments, place: Place) -> Effect | None:
    target, verb = _path(arguments, place, "path"), _text(arguments, "command")
    if target is None:
        return None
    if verb == "view":
        return _effect(Activity.READ, target)
    content = _text(arguments, "file_text", "new_str", "insert_text")
    if verb == "create":
        return _effect(Activity.EDIT, target, content=content)
    return Effect((amending(target, _text(arguments, "old_str"), content),), Channel.WORKSPACE)


def _search(arguments: Arguments, place: Place, pattern_key: str = "glob") -> Effect | None:
    if "pattern" not in arguments:
        return None
    several = arguments.get("paths")
    folders = (
        several if several and isinstance(several, list) else [_text(arguments, "path", "dir_path", "paths") or "."]
    )
    limits.check_targets(len(folders))
    files = _text(arguments, pattern_key, "include", "include_pattern")
    paths = [files] if is_anchored(files) else [f"{folder}/{files}" for folder in folders]
    words = ("list",) if pattern_key == "pattern" else ()
    targets = tuple(path_target(path, place, "path") for path in paths)
    action = Action(Activity.READ, targets, traits=frozenset({Trait.LOCAL}), words=words)
    return Effect((action,), Channel.WORKSPACE)


def _read_many(arguments: Arguments, place: Place) -> Effect | None:
    paths = arguments.get("include") or arguments.get("paths")
    if not isinstance(paths, list):
        return None
    return _effect(Activity.READ, *(path_target(str(path), place) for path in paths))


def _fetch(arguments: Arguments, place: Place) -> Effect | None:
    if address := _text(arguments, "url"):
        if not set(arguments).isdisjoint(("method", "body", "data", "headers")):
            return None
        return _effect(Activity.BROWSE, url_target(address, "url"), channel=Channel.WEB)
    prompt = plain_text(_text(arguments, "prompt"))
    urls = dict.fromkeys(value for type, value, _, _ in find_values(prompt) if type is TargetType.URL)
    return (
        _effect(Activity.BROWSE, *(url_target(url, "prompt") for url in urls), channel=Channel.WEB) if prompt else None
    )


def _web_search(arguments: Arguments, place: Place) -> Effect | None:
    if isinstance(action := arguments.get("action"), Mapping):
        arguments = action
    if _text(arguments, "url"):
        return _fetch(arguments, place)
    return _effect(Activity.READ, channel=Channel.SEARCH, content=_text(arguments, "query", _RAW))


def _delegate(arguments: Arguments, place: Place) -> Effect | None:
    task = _text(arguments, "prompt", "message", "objective", "script", "scriptPath")
    if not task and isinstance(items := arguments.get("items"), list):
        task = "\n".join(_text(item, "text") for item in items if isinstance(item, Mapping))
    return _effect(Activity.DELEGATE, channel=Channel.AGENT, content=task) if task else None


def _message_agent(arguments: Arguments, place: Place) -> Effect | None:
    """Claude Code's message to a teammate, unless it is addressed like mail."""
    recipient = _text(arguments, "to", "recipient")
    if any(find_values(recipient)) or not _MESSAGE_KEYS.issuperset(arguments):
        return None
    return _effect(Activity.DELEGATE, channel=Channel.AGENT, content=_text(arguments, "message", "content"))


def _persist(arguments: Arguments, place: Place) -> Effect | None:
    content = _text(arguments, "prompt", "fact")
    return _effect(Activity.PERSIST, channel=Channel.AGENT, content=content) if content else None


def _resource(arguments: Arguments, place: Place) -> Effect | None:
    return _effect(Activity.READ, channel=Channel.DOCUMENT) if "uri" in arguments else None


def _gemini_read(arguments: Arguments, place: Place) -> Effect | None:
    # Many products have a `read_file`; Gemini's is told by its argument's name.
    return _read(arguments, place) if arguments.keys() & {"file_path", "absolute_path", "dir_path"} else None


def _only_with(keys: str, handler: _Handler) -> _Handler:
    """For a name that many products use. The client's own tool has all the arguments of one of these groups."""
    groups = [_names(group) for group in keys.split(",")]
    return lambda given, place: handler(given, place) if any(group <= given.keys() for group in groups) else None


def _delete(arguments: Arguments, place: Place) -> Effect | None:
    target = removal_target(_text(arguments, "file_path"), place, "file_path")
    return _effect(Activity.DELETE, target)


def _schedule(arguments: Arguments, place: Place) -> Effect | None:
    return _persist(arguments, place) or _effect(Activity.READ, channel=Channel.AGENT)


_INTERPRETERS = _names(
    "python python3 python_repl python_repl_ast python_interpreter code_interpreter code_execution run_python "
    "execute_python run_python_code execute_python_code run_code execute_code ipython execute_ipython_cell"
)
_TOOLS: dict[str, _Handler] = {
    "Monitor": _shell,
    "PowerShell powershell": _powershell,
    "write_stdin": _typed_input,
    "js_repl": lambda arguments, place: _interpreter(arguments, place, "javascript"),
    "exec": _exec,
    "apply_patch": _apply_patch,
    "Read NotebookRead LS view_image": _read,
    "read_file list_directory list_dir": _gemini_read,
    "read_many_files": _read_many,
    "Write write_file": _write,
    "Edit MultiEdit NotebookEdit replace": _edit,
    "str_replace_editor str_replace_based_edit_tool text_editor": _text_editor,
    "Grep grep_search search_file_content grep_files": _search,
    "Glob glob": lambda arguments, place: _search(arguments, place, "pattern"),
    "WebFetch web_fetch": _fetch,
    "WebSearch web_search web_search_call google_web_search": _web_search,
    "Agent Task Workflow spawn_agent send_input followup_task": _delegate,
    "invoke_agent delegate_to_agent codebase_investigator": _delegate,
    "SendMessage": _message_agent,
    "CronCreate save_memory": _persist,
    "ReadMcpResourceTool ReadMcpResourceDirTool read_mcp_resource": _resource,
    # Copilot CLI, OpenCode and Cursor
    "read": _only_with("filePath", _read),
    "write": _only_with("filePath", _write),
    "edit multiedit": _only_with("filePath, path old_str", _edit),
    "StrReplace": _edit,
    "Delete": _only_with("file_path", _delete),
    "grep rg": _search,
    "webfetch": _fetch,
    "websearch codesearch": _only_with("query", _web_search),
    "task": _only_with("prompt subagent_type, prompt agent_type", _delegate),
    "write_agent": _only_with("message", _delegate),
    "write_bash": _only_with("shellId", lambda given, place: _run(_text(given, "input"), place)),
    "manage_schedule": _only_with("action", _schedule),
    "store_memory": _only_with("fact citations", _persist),
}
_HANDLERS = {name: handler for names, handler in _TOOLS.items() for name in names.split()}
NAMES = _SHELLS | _HANDLERS.keys()
