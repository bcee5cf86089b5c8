"""Claude Code's HTTP hooks. That client runs a tool when its hook fails, so a failure here is answered as a refusal."""

import logging
from typing import Any

from msgspec import Struct

from longshadow.core.model.errors import LongshadowError, StoreError
from longshadow.core.model.events import SOLE_USER
from longshadow.core.policy.schema import Profile
from longshadow.guard import Session
from longshadow.integrations.hooks import handler
from longshadow.integrations.hooks.claude_code import HttpHook
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, FAILURES, Moment, likely_moment
from longshadow.runtime.local import Local
from longshadow.runtime.remote import wire
from longshadow.server.access import Agent
from longshadow.server.api.callers import identity
from longshadow.server.api.routes import Context, Routes
from longshadow.store.server.tokens import Role
from longshadow.transcripts.fields import text

routes = Routes()
_log = logging.getLogger("longshadow.server")
_LONGEST_ID = 500
_TEXTS = ("systemMessage", "decision", "reason")


class HookAnswer(Struct, rename="camel", omit_defaults=True):
    """Empty to let things take their course."""

    hook_specific_output: dict[str, Any] = {}
    system_message: str = ""
    decision: str = ""
    """`block` for a prompt that was not recorded."""
    reason: str = ""


@routes.post("/v1/hooks/claude-code", Agent, is_keyed=False)
def claude_code_hook(context: Context, body: bytes) -> HookAnswer:
    """The body is the hook's payload. The header Longshadow-Home may name the user's home folder."""
    policy, token = context.policy, context.token
    agent = token.name if token.role is Role.AGENT else CLAUDE_CODE.name
    try:
        answer = _answer(context, body, agent)
    except Exception as error:
        cause = f"it crashed ({type(error).__name__})"
        if isinstance(error, LongshadowError):  # a StoreError names the store's address
            cause = "the server cannot use its store" if isinstance(error, StoreError) else str(error)
        _log.error("a hook failed: %s", cause)
        answer = _failure(body, cause, not policy.fail_open and policy.profile_of(agent) is not Profile.OBSERVE)
    return HookAnswer(answer.get("hookSpecificOutput", {}), *(answer.get(name, "") for name in _TEXTS))


def _answer(context: Context, data: bytes, agent: str) -> handler.Answer:
    if refusal := getattr(context.request.state, "over_quota", ""):
        raise LongshadowError(refusal)
    payload, moment = handler.payload_in(data, CLAUDE_CODE)
    if moment is None:
        return {}
    if payload["hook_event_name"] not in CLAUDE_CODE.events:
        raise LongshadowError("only Claude Code's own events are taken over HTTP")
    if len(payload["session_id"]) > _LONGEST_ID:
        raise LongshadowError(f"the session_id is longer than {_LONGEST_ID} characters")
    home = _home(context)
    who = identity(
        context, wire.InSession(session=payload["session_id"], agent=agent, user=SOLE_USER, machine=wire.Machine(home))
    )
    hook = handler.Hook(
        Session(Local(context.engine), who), HttpHook(payload), moment, Host(), server=context.service.settings.url
    )
    return hook.answer(hook.known_root())


def _home(context: Context) -> str:
    """A variable that the client may not read comes empty."""
    value = context.request.headers.get("longshadow-home", "").encode("latin-1").decode(errors="replace")
    return value if value.startswith("/") or value[1:2] == ":" else ""


def _failure(data: bytes, cause: str, fails_closed: bool) -> handler.Answer:
    payload = handler.readable_part(data)
    event, moment = text(payload.get("hook_event_name")), likely_moment(CLAUDE_CODE, payload)
    if moment is Moment.CALL and fails_closed:
        dialect = HttpHook({"hook_event_name": event if event in CLAUDE_CODE.events else "PreToolUse"})
        return dialect.stop("deny", f"{FAILURES[moment]}, so it was not run: {cause}.")
    message = f"{FAILURES[moment].partition(', and will')[0]}: {cause}."
    if moment is Moment.PROMPT and fails_closed:  # There is no transcript, so a rule in it would be lost.
        return {"decision": "block", "reason": f"{message} Send it again."}
    return {"systemMessage": message}
