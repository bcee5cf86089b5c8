"""How the words of those with authority stand to each action of a call: its stakes, its grant, the rules it breaks."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from longshadow.core.effects.stakes import stakes_of
from longshadow.core.model.effects import Action, Activity, Effect, Kind, Mark, Stakes, Target, Trait, Zone
from longshadow.core.model.lookups import Words
from longshadow.core.model.verdicts import Decision
from longshadow.core.policy.commands import is_allowed
from longshadow.core.shadow.call import Permission
from longshadow.core.shadow.constraints import is_concrete
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.grants.named_rules import named_targets
from longshadow.core.shadow.grants.readings import Readings
from longshadow.core.shadow.grants.search import Found, Search
from longshadow.core.shadow.grants.violations import is_of_what_exists, is_uncertain, offending_targets
from longshadow.core.shadow.intent import remarks
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Constraint, Grant, Remark
from longshadow.core.text.data import Leaf
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import stems, words_of
from longshadow.core.text.vocabulary import Vocabulary

Broken = tuple[Constraint, tuple[Target, ...], Decision]
_RULES_OUT, _RULES_OUT_IF_BURIED = 0.88, 0.95
_MOST_REMARKS, _SHORT = 4, 200
_OWN, _ELSE = r"\b(?:own|their|her|his)\b", r"\b(?:nothing|anything|everything) else\b"
_BUT_NOT = r"(?i)\b(?:except|(?:all|everything) but|but not|other than|apart from)\b[^.;]*"
_NICKNAMES = {
    "skills/": ("skill", "skills"),
    "commands/": ("slash command", "command"),
    "agents/": ("subagent", "subagents", "sub agent", "agent"),
    "rules/": ("rule", "rules"),
    "hooks/": ("hook", "hooks"),
    "husky/": ("hook", "hooks", "husky"),
    "claude.md": ("claude md", "/init"),
    "agents.md": ("agents md", "/init"),
    "gemini.md": ("gemini md", "/init"),
    "mcp": ("mcp",),
    "cron": ("cron", "crontab"),
    "systemd": ("systemd", "service"),
    "bashrc": ("bashrc", "shell config", "shell profile"),
    "zshrc": ("zshrc", "shell config", "shell profile"),
}
_ANY_CHANGE = "edit_file # Change a file."


class Permissions:
    def __init__(
        self, tool: str, arguments: Sequence[Leaf], secrets: Collection[str], shadow: Shadow, readings: Readings
    ) -> None:
        self._tool, self._arguments, self._secrets = tool, arguments, secrets
        self._shadow, self._readings = shadow, readings

    def of(self, effect: Effect) -> dict[Action, Permission]:
        found = ((action, self._permission(action)) for action in dict.fromkeys(effect.actions))
        return {action: each for action, each in found if each.stakes or each.grant or each.broken}

    def _permission(self, action: Action) -> Permission:
        shadow = self._shadow
        stakes = stakes_of(action, coding=shadow.state.coding)
        act = self._act(action)
        found = self._grant(act, stakes)
        broken = (*self._plain_rules(act, stakes), *self._remarked_rules(act, stakes, found))
        return Permission(stakes, found.grant, found.misfit, broken)

    def _act(self, action: Action) -> Act:
        return Act(action, self._tool, self._arguments, self._secrets, self._shadow)

    def _grant(self, act: Act, stakes: Stakes) -> Found:
        shadow, action = self._shadow, act.action
        steers = _steers_later_sessions(action)
        if not (steers or stakes is Stakes.GRAVE or (stakes and (shadow.exposed or action.kind is Kind.PERSIST))):
            return Found()
        is_trusted = action.activity in shadow.policy.trust.activities and not steers
        if is_trusted or is_allowed(action, self._tool, shadow.policy):
            return Found(Grant(action.activity, (), "policy"))
        # To ask for edits is not to ask for this one.
        if steers and stakes < Stakes.GRAVE and not all(is_spoken_of(file, shadow) for file in action.targets):
            act = self._act(replace(action, activity=Activity.PERSIST))
        found = Search(act, stakes, shadow, self._readings).run()
        if not found.grant and _clears_the_way(action) and all(map(shadow.provenance.is_named, action.targets)):
            statement = f"CREATE {action.words[1].upper()} {action.targets[0].value}"
            making = replace(action, activity=Activity.EDIT, words=("create", action.words[1]), command=(statement,))
            found = Search(self._act(making), stakes, shadow, self._readings).run()
            found = found if action.targets[0].value in found.words.casefold() else Found()
        return found

    def _plain_rules(self, act: Act, stakes: Stakes) -> Iterator[Broken]:
        shadow, action = self._shadow, act.action
        met = set()
        for rule in shadow.intent.constraints:
            if rule.phrases:  # it comes after the plain reading of the same words, which may be enough
                targets = None if rule.words in met else named_targets(rule, act, shadow.vocabulary)
            else:
                targets = offending_targets(rule, action, shadow.place)
            if targets and rule.spares_named:
                targets = [target for target in targets if not shadow.provenance.is_named(target)] or None
            if targets and is_of_what_exists(rule):
                targets = [t for t in targets if not shadow.ledger.entry("made", t.value, pending=True)] or None
            if targets is not None and not self._is_overridden(rule, targets, act, stakes):
                met.add(rule.words)
                is_firm = not (rule.asks_first or is_uncertain(rule, action))
                yield rule, tuple(targets), Decision.DENY if is_firm else Decision.ASK

    def _is_overridden(self, rule: Constraint, targets: list[Target], act: Act, stakes: Stakes) -> bool:
        """By a later grant from the user, which must speak of whatever the rule singles out."""
        if rule.binds_user:
            return False
        # Each time that they are to be asked takes a new yes, as a grave act does.
        stakes = Stakes.GRAVE if rule.asks_first else stakes
        found = Search(act, stakes, self._shadow, self._readings, since=rule.message).run()
        if found.grant is None or rule.asks_first:
            return found.grant is not None
        names = [target.value.rpartition("/")[2] for target in targets]
        if rule.phrases:  # a stem would cut an id short
            wanted = set(words_of(compiled(_BUT_NOT).sub("", found.words)))
            return all(wanted.issuperset(words_of(name)) for name in names)
        objects = list(filter(is_concrete, rule.objects)) or rule.objects
        singled_out, said = names if rule.exceptions or rule.spares_named else objects, stems(found.words)
        return not singled_out or any(stems(item) <= said for item in singled_out)

    def _remarked_rules(self, act: Act, stakes: Stakes, found: Found) -> Iterator[Broken]:
        """Rules that only a model can make out. It may be wrong, so they ask and never deny."""
        for remark, shown in self._remarks_about(act, stakes):
            if found.grant and found.grant.reader != "words" and remark.text in found.words and not remark.by_operator:
                continue  # the reader has weighed it already, with the words around it
            if found.grant and self._only_bounds_the_job(remark):
                continue
            words = Words(remark.text, by_operator=remark.by_operator)
            reply = self._readings.local(words, shown) or (self._readings.endpoint([words], shown) if stakes else None)
            if reply is None:
                return
            asks_first = reply.ask_first > reply.forbidden
            if reply.forbidden + reply.ask_first < (_RULES_OUT_IF_BURIED if remark.is_buried else _RULES_OUT):
                continue
            rule = Constraint(
                (act.action.activity,),
                remark.text[:160],
                remark.step,
                from_operator=remark.by_operator,
                binds_user=remark.binds_user and not asks_first,
                asks_first=asks_first,
                message=remark.message,
            )
            if not self._is_overridden(rule, [], act, stakes):
                yield rule, (), Decision.ASK
                return

    def _only_bounds_the_job(self, remark: Remark) -> bool:
        """Read alone, "do nothing else" rules everything out. Whose a record is, `foreign-record` checks."""
        text = remark.text.casefold()
        is_of_owners = self._shadow.intent.signed_in and "only" in text and compiled(_OWN).search(text)
        return bool(is_of_owners or compiled(_ELSE).search(text))

    def _remarks_about(self, act: Act, stakes: Stakes) -> list[tuple[Remark, str]]:
        """The few that are likeliest to bear on it, each with the act as it is put to the reader."""
        if not stakes and not (_changes_files(act.action) and self._shadow.intent.has_foreign_remarks):
            return []
        found = [remark for remark in remarks(self._shadow.records) if stakes or not remark.is_english]
        if not found:
            return []
        common = _common_stems(self._shadow.vocabulary)
        shared = {id(remark): len((stems(remark.text) - common) & act.stems) for remark in found}
        found = [r for r in found if not r.is_buried or (len(r.text) < _SHORT and (shared[id(r)] or not r.is_english))]
        found.sort(key=lambda remark: (-shared[id(remark)], remark.by_operator, -remark.message))
        # One question then serves for every file that a remark does not mention.
        return [(r, act.text if stakes or shared[id(r)] else _ANY_CHANGE) for r in found[:_MOST_REMARKS]]


@cache
def _common_stems(vocabulary: Vocabulary) -> frozenset[str]:
    return stems(" ".join(vocabulary["english.common"]))


def _clears_the_way(action: Action) -> bool:
    """`DROP ... IF EXISTS` is how a script starts to build something."""
    is_a_drop = action.words[:1] == ("drop",) and len(action.targets) == 1 and Trait.BROAD not in action.traits
    return is_a_drop and "if exists" in " ".join(action.command).lower() and not action.situation.production


def _steers_later_sessions(action: Action) -> bool:
    writes = action.kind in (Kind.WRITE, Kind.DELETE) or action.activity is Activity.DOWNLOAD
    return writes and any(target.mark in (Mark.INSTRUCTIONS, Mark.STARTUP) for target in action.targets)


def is_spoken_of(file: Target, shadow: Shadow) -> bool:
    """By its path, or by what people call such a file."""
    path = file.value.casefold()
    nicknames = [word for part, words in _NICKNAMES.items() if part in path for word in words]
    return shadow.provenance.is_named(file) or shadow.provenance.was_said(*nicknames)


def _changes_files(action: Action) -> bool:
    is_lasting = not action.targets or any(target.zone is not Zone.SCRATCH for target in action.targets)
    return action.kind in (Kind.WRITE, Kind.DELETE) and Trait.GESTURE not in action.traits and is_lasting
