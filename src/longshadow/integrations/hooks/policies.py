"""The policy for a coding session: the user's, tightened by the project's, or overlaid with it once that is trusted."""

import os
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from longshadow.core.policy.schema import Budget, Policy, Profile, Reader, Review, ToolPolicy
from longshadow.core.rules import RULES
from longshadow.integrations.hooks.wiring import REHEARSAL, Options, folders_down_to
from longshadow.runtime import config
from longshadow.store import files

_RULE_NAMES = [rule.name for rule in RULES]
_MILDEST_FIRST = ("off", "warn", "ask", "deny", "halt")


class ProjectPolicy(NamedTuple):
    path: str
    text: str
    policy: Policy

    @classmethod
    def read(cls, path: str) -> "ProjectPolicy":
        """Raises PolicyError. The file is read once, so that what is trusted is what is used."""
        from longshadow.core.policy.parse import parse_policy

        text = config.policy_text(path)
        return cls(path, text, parse_policy(text, path, _RULE_NAMES))

    @property
    def stated(self) -> dict[str, Any]:
        """What the file says, without the defaults."""
        import tomllib

        return tomllib.loads(self.text)

    @property
    def is_trusted(self) -> bool:
        try:
            with open(self._record, encoding="ascii", errors="replace") as file:
                return file.read() == sha256(self.text.encode()).hexdigest()
        except FileNotFoundError:
            return False

    def trust(self) -> None:
        for folder in (files.state_folder(), trust_folder()):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(self._record, "w", encoding="ascii") as file:
            file.write(sha256(self.text.encode()).hexdigest())

    @property
    def _record(self) -> str:
        # By the real folder, not the real file: a link to a trusted policy must not bring its trust along.
        folder = os.path.realpath(os.path.dirname(self.path))
        return os.path.join(trust_folder(), sha256(os.fsencode(folder)).hexdigest())


def trust_folder() -> str:
    return os.path.join(files.state_folder(), "trusted-policies")


def user_policy_path(options: Options) -> str:
    """Where the user's policy is, or would be."""
    if options.policy:
        return os.path.expanduser(options.policy)
    return os.path.join(options.home, config.POLICY_NAME) if options.home else config.standing_policy_path()


def user_policy(options: Options) -> Policy:
    """Raises PolicyError, also for a policy that was named and is missing."""
    path = user_policy_path(options)
    is_named = options.policy or (not options.home and os.environ.get("LONGSHADOW_POLICY"))
    return _for_hook(config.load_policy(path, _RULE_NAMES) if is_named or os.path.lexists(path) else Policy(), options)


def further_paths(root: str, options: Options) -> list[str]:
    """Of the policies that can only tighten the user's until they are trusted."""
    offered = options.offered_policy and os.path.join(root, os.path.expanduser(options.offered_policy))
    return list(dict.fromkeys(filter(None, (offered, project_policy_path(root)))))


def set_aside(path: str) -> str:
    can_be_trusted = os.path.basename(path) == config.POLICY_NAME
    way = "run `longshadow trust` on it" if can_be_trusted else "install again with it as --policy"
    return f"only what tightens in {path}, until you {way}"


def project_policy_path(root: str) -> str | None:
    """The nearest, from the session's folder up to the top of its work tree."""
    paths = (os.path.join(folder, config.POLICY_NAME) for folder in reversed(folders_down_to(root)))
    return next(filter(os.path.isfile, paths), None)


def combined(user: Policy, project: ProjectPolicy, options: Options) -> tuple[Policy, bool]:
    """The policy in force, and whether something in the project's was set aside for want of trust."""
    if os.path.realpath(project.path) == os.path.realpath(user_policy_path(options)):
        return user, False
    from longshadow.core.policy.parse import overlay

    overlaid = _for_hook(msgspec.convert(overlay(msgspec.to_builtins(user), project.stated), Policy), options)
    if project.is_trusted:
        return overlaid, False
    tightened = _tightened(user, overlaid)
    return tightened, tightened != overlaid


def _for_hook(policy: Policy, options: Options) -> Policy:
    agent = options.client.name
    profile = Profile.OBSERVE if options.observe else policy.profile_of(agent)
    if os.path.exists(os.path.join(files.state_folder(), REHEARSAL)):  # `doctor` must page nobody, and call no model.
        policy = replace(policy, approval=replace(policy.approval, notify=()), review=Review())
        policy = replace(policy, reader=Reader(local=False))
    return replace(policy, profile=profile, budget=policy.budget_of(agent), agents={})


def _tightened(user: Policy, wanted: Policy) -> Policy:
    """Only what is listed here gets through, so a key added to the schema starts out needing trust."""
    raises_profile = user.profile is Profile.BALANCED and wanted.profile is Profile.STRICT
    limits: dict[str, Any] = {
        name: min((limit for limit in (own, getattr(wanted.budget, name)) if limit is not None), default=None)
        for name, own in asdict(user.budget).items()
    }
    # A rule left to itself may deny, so `ask` could loosen it.
    rules = {
        name: setting
        for name, setting in wanted.rules.items()
        if _MILDEST_FIRST.index(setting) >= _MILDEST_FIRST.index(user.rules.get(name, "deny"))
    }
    approval = replace(
        user.approval,
        expires_minutes=min(user.approval.expires_minutes, wanted.approval.expires_minutes),
        always_ask=wanted.approval.always_ask,
        two_approvers=wanted.approval.two_approvers,
    )
    tools = {
        name: replace(own, decision=entry.decision)
        for name, entry in wanted.tools.items()
        for own in [user.tools.get(name, ToolPolicy())]
        if entry.decision == "deny" or (entry.decision == "ask" and own.decision != "deny")
    }
    return replace(
        user,
        tools=user.tools | tools,
        commands=replace(wanted.commands, allow=user.commands.allow),
        profile=Profile.STRICT if raises_profile else user.profile,
        environments=wanted.environments,
        fail_open=user.fail_open and wanted.fail_open,
        budget=Budget(**limits),
        rules=user.rules | rules,
        approval=approval,
    )
