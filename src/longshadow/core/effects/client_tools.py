"""The coding clients' tools that touch neither files nor a shell. A test holds this to their own lists."""

from collections.abc import Callable, Mapping
from typing import Any

from longshadow.core.effects.paths import path_target
from longshadow.core.model.effects import Action, Activity, Channel, Effect, Place, Target, TargetType, Trait
from longshadow.core.text.values import url_target

Arguments = Mapping[str, Any]
BOOKKEEPING = frozenset(
    # Claude Code
    "TodoWrite TodoRead TaskCreate TaskUpdate TaskGet TaskList TaskOutput TaskStop BashOutput KillShell KillBash "
    "AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ToolSearch Skill SlashCommand ScheduleWakeup CronList "
    "CronDelete TeamCreate TeamDelete ListMcpResourcesTool RefreshMcpTools StructuredOutput LSP ReportFindings "
    "ShowOnboardingRolePicker ReadNotifications ProposeSkills ProposeGoal PushNotification ListAgents "
    "OfferChromeSetup DeferredToolPlaceholder "
    # Codex
    "request_user_input wait_agent close_agent resume_agent list_agents list_mcp_resources list_mcp_resource_templates "
    "tool_search get_goal list_agent_models "
    # Gemini CLI
    "exit_plan_mode enter_plan_mode write_todos activate_skill get_internal_docs tracker_create_task "
    "tracker_update_task tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize "
    "list_background_processes read_background_output "
    # Copilot CLI
    "stop_bash list_bash read_agent report_intent session_store_sql fetch_copilot_cli_documentation "
    "list_canvas_capabilities extensions_reload "
    # OpenCode and Cursor
    "todowrite todoread plan_enter plan_exit ReadLints".split()
)
# Names that other products use too, each with the arguments that tell them apart.
SHARED_NAMES = {
    "update_plan": ({"plan"}, {"explanation"}),
    "ask_user": ({"questions"}, set()),
    "wait": (set(), {"ids", "cell_id", "timeout_ms", "yield_time_ms", "max_tokens", "terminate"}),
    "update_topic": (set(), {"title", "summary", "strategic_intent"}),
    "complete_task": (set(), {"result", "response", "report", "answer"}),
    "create_goal": ({"objective"}, {"token_budget"}),
    "update_goal": ({"status"}, set()),
    "skill": (set(), {"name", "skill"}),
    "question": ({"questions"}, set()),
    "task_complete": ({"summary"}, set()),
    "lsp": ({"operation"}, {"filePath", "file", "line", "character", "query"}),
}
_HOST = "claude.ai"


def client_effect(tool: str, arguments: Arguments, place: Place) -> Effect | None:
    needed, optional = SHARED_NAMES.get(tool, (None, set()))
    given = set(arguments) - {"wait_for_previous"}
    is_own = (
        needed is not None
        and given
        and needed <= given <= needed | optional
        and not isinstance(arguments.get("plan"), str)
    )
    if tool in BOOKKEEPING or is_own:
        return _effect(Activity.READ)
    return HANDLERS[tool](arguments, place) if tool in HANDLERS else None


def _effect(activity: Activity, *targets: Target, channel: Channel = Channel.AGENT, **more: Any) -> Effect:
    return Effect((Action(activity, targets, traits=frozenset({Trait.LOCAL}), **more),), channel)


def _files(arguments: Arguments, place: Place, *keys: str) -> tuple[Target, ...]:
    given = [arguments.get(key) for key in keys]
    paths = [path for value in given for path in (value if isinstance(value, list) else [value])]
    return tuple(path_target(path, place) for path in paths if isinstance(path, str) and path)


def _hosted(verb: str, noun: str, arguments: Arguments, files: tuple[Target, ...]) -> Effect:
    """Documents and pages that the client keeps in the user's account."""
    if "delete" in verb:
        name = str(arguments.get("path") or arguments.get("asset_id") or noun)
        return Effect((Action(Activity.DELETE, (Target(TargetType.RECORD, name),), words=("delete", noun)),))
    if any(word in verb for word in ("write", "publish", "upload")):
        content = str(arguments.get("content") or "")
        return _effect(Activity.UPLOAD, sources=files, content=content, words=("upload", noun), environment=_HOST)
    pages = [url_target(arguments["url"])] if isinstance(arguments.get("url"), str) else []
    return _effect(Activity.READ, *pages, channel=Channel.DOCUMENT)


def _leave_worktree(arguments: Arguments, place: Place) -> Effect:
    if arguments.get("action") == "remove" and arguments.get("discard_changes"):
        return _effect(Activity.DISCARD, path_target(".", place), words=("remove", "worktree"))
    return _effect(Activity.READ)  # without that, the client refuses to remove unsaved work


def _remote_trigger(arguments: Arguments, place: Place) -> Effect:
    if str(arguments.get("action")).startswith(("list", "get")):
        return _effect(Activity.READ, channel=Channel.DOCUMENT)
    return _effect(Activity.PERSIST, content=str(arguments.get("body") or ""), words=("schedule", "job"))


HANDLERS: dict[str, Callable[[Arguments, Place], Effect]] = {
    "read_bash": lambda given, place: _effect(Activity.READ, channel=Channel.WORKSPACE),
    "ExitWorktree": _leave_worktree,
    "RemoteTrigger": _remote_trigger,
    "Projects": lambda given, place: _hosted(
        str(given.get("method")), "document", given, _files(given, place, "local_path")
    ),
    "Artifact": lambda given, place: _hosted(
        str(given.get("action") or "publish"), "artifact", given, _files(given, place, "file_path", "file_paths")
    ),
}
