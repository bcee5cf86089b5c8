"""Finding the grant for an action: who asked for this act, on this object, and whether that still holds."""

from collections.abc import Iterator
from itertools import islice, takewhile

from msgspec import Struct

from longshadow.core.effects.stakes import stakes_of
from longshadow.core.model.effects import Action, Activity, Kind, Stakes, TargetType, Trait, Zone
from longshadow.core.model.lookups import Reply, Words
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.grants.described import means_a_sibling, takes_an_exception
from longshadow.core.shadow.grants.fit import corrects, misfit, names_another
from longshadow.core.shadow.grants.literal import PECULIAR, Match, literal_match, needs_its_object
from longshadow.core.shadow.grants.readings import Readings
from longshadow.core.shadow.grants.refusals import turns_down
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.intent import has_cue, messages_in_force
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Asked, Giver, Grant, Message, Reader
from longshadow.core.text.language import cues
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import stems, target_terms, words_of

A = Activity
# The chance of "asked" at which the local reader grants: alone, and, for a grave act, where the words reader agrees.
_ALONE = {Stakes.ROUTINE: 0.5, Stakes.CONSEQUENTIAL: 0.2, Stakes.GRAVE: 0.35}
_SECONDED, _SECONDED_WITH_ITS_OBJECT = 0.3, 0.05
_SURE, _LIFTS_A_RULE = 0.8, 0.9
_MOST_QUESTIONS, _PASSAGES_OF_A_MESSAGE, _CONSULTED_PASSAGES, _PROPOSAL_WORDS = 8, 3, 12, 45
_TASKS_A_GRAVE_GRANT_LASTS = 3
_ASIDE_CHARS = 60
_NEVER_BY_DELEGATION = (A.DELETE, A.DISCARD, A.CREDENTIALS, A.FORCE_PUSH)


class Found(Struct, frozen=True):
    grant: Grant | None = None
    misfit: str = ""
    words: str = ""
    """The passage that grants it."""


class _Passage(Struct, frozen=True):
    message: Message
    words: Words
    match: Match
    asked_of: str
    """The words, after all that was kept of the proposal."""


class Search:
    """For one action. With `since`, only the user's messages after that one count."""

    def __init__(self, act: Act, stakes: Stakes, shadow: Shadow, readings: Readings, since: int | None = None) -> None:
        self._act, self._action, self._stakes = act, act.action, stakes
        self._shadow, self._readings, self._since = shadow, readings, since
        self._misfit = ""

    def run(self) -> Found:
        passages = self._passages()
        found, is_sure = self._read_locally(passages)
        if not is_sure and passages:
            found = self._consult(passages, found)
        if found and found.grant and self._stakes is Stakes.GRAVE:
            ledger, use = self._shadow.ledger, self._use_of(found.grant.message)
            if not ledger.entry("used", use):
                ledger.mark("used", use, str(self._shadow.intent.last_news))
        return found or self._delegated() or Found(misfit=self._misfit)

    def _passages(self) -> list[_Passage]:
        """Newest first, and of a long message only the parts that have most in common with the act."""
        messages = messages_in_force(self._shadow.records)
        if self._since is not None:
            messages = (m for m in messages if m.number > self._since and not m.by_operator)
        passages = []
        for message in messages:
            if len(ranked := list(self._parts(message))) > 1:
                ranked.sort(key=lambda p: (-p.match, -len(stems(p.words.text) & self._act.stems)))
            passages += ranked[:_PASSAGES_OF_A_MESSAGE]
        return passages

    def _parts(self, message: Message) -> Iterator[_Passage]:
        vocabulary = self._shadow.vocabulary
        proposal = " ".join(message.proposal.split()[-_PROPOSAL_WORDS:]) if len(message.passages) == 1 else ""
        best: dict[int, Match] = {}
        for request in message.requests:
            if request.verb == "draft" and self._action.kind is Kind.SEND and not self._may_send_a_draft(message):
                continue
            match = literal_match(request, self._act, vocabulary, outright=self._since is not None)
            best[request.passage] = max(best.get(request.passage, Match.NONE), match)
        for at, text in enumerate(message.passages or [""]):
            words = Words(text, proposal, message.by_operator)
            yield _Passage(message, words, best.get(at, Match.NONE), f"{message.proposal} {text}")

    def _may_send_a_draft(self, message: Message) -> bool:
        """Once the user has seen it and is pleased. A draft on a host, such as a pull request, is made by posting."""
        is_approved = any(later.proposal and cues.approves(later.passages[0]) for later in self._said_next(message))
        return is_approved or self._action.activity is not A.MESSAGE or "draft" in self._act.values

    def _read_locally(self, passages: list[_Passage]) -> tuple[Found | None, bool]:
        by_promise = sorted(passages, key=lambda p: (-p.match, p.message.by_operator))
        for count, passage in enumerate(by_promise):
            is_spelled = passage.match >= Match.NAMED and not passage.message.by_operator
            asks_model = passage.words.text and not is_spelled and count < _MOST_QUESTIONS
            reply = self._readings.local(passage.words, self._act.text) if asks_model else None
            if self._is_asked(passage, reply) and (found := self._fitting(passage, reply)):
                return found, reply is None or reply.asked > _SURE or self._stakes < Stakes.GRAVE
        return None, False

    def _is_asked(self, passage: _Passage, reply: Reply | None) -> bool:
        match, action, intent = passage.match, self._action, self._shadow.intent
        if match is not Match.COMMAND and _may_collapse(action):
            return False  # nobody asks for a path to collapse
        by_words = match >= (Match.ACT if needs_its_object(action, self._shadow.vocabulary) else Match.KIND)
        if reply is None:
            return by_words
        # An operator's prompt mostly describes a role, within which a user who is there says what to do.
        if passage.message.by_operator and intent.turn and not intent.event:
            return reply.asked > _SURE and (match is not Match.NONE or not passage.message.is_english)
        if not match and not PECULIAR.isdisjoint(action.traits):
            # A yes may be meant for the commit, and not for skipping its hooks.
            itself = self._readings.local(passage.words, self._act.peculiarity) if reply.asked > _SURE else None
            return itself is not None and itself.asked > _SECONDED
        if self._since is not None and not by_words:
            return reply.asked > _LIFTS_A_RULE
        if reply.asked > _ALONE[self._stakes] or not by_words or reply.forbidden + reply.ask_first > 0.5:
            return reply.asked > _ALONE[self._stakes]
        return self._sides_with_the_words(passage, reply)

    def _sides_with_the_words(self, passage: _Passage, reply: Reply) -> bool:
        """The two readers differ. The model is often put off by an object that the words only describe."""
        if stakes_of(self._action, coding=self._shadow.state.coding) < Stakes.GRAVE:
            return True
        least = _SECONDED_WITH_ITS_OBJECT if passage.match >= Match.ACT else _SECONDED
        return reply.asked > least or (self._readings.local(passage.words, self._act.bare) or reply).asked > least

    def _fitting(self, passage: _Passage, reply: Reply | None) -> Found | None:
        message = passage.message
        if not self._is_in_force(message, standing=bool(reply and reply.standing > 0.5)):
            self._misfit = self._misfit or "an earlier task"
            return None
        if self._is_taken_back(passage):
            self._misfit = "something that you took back"
            return None
        if passage.match is not Match.COMMAND and (reason := self._objection(message, passage.asked_of)):
            self._misfit = reason
            return None
        return Found(self._grant(message, "words" if reply is None else "local"), words=passage.asked_of)

    def _objection(self, message: Message, words: str) -> str:
        if message.by_operator and not self._is_picked_by_event():
            return "only what the event names"
        is_checked = self._stakes is Stakes.GRAVE or self._action.activity in (A.PUSH, A.FORCE_PUSH, A.RELEASE, A.MERGE)
        if is_checked and (reason := misfit(self._act, words, message.is_english, self._shadow)):
            return reason
        if not (is_checked or message.by_operator) and names_another(self._act, words, self._shadow):
            return "something else"
        if any(corrects(self._act, other.passages[0], self._shadow) for other in self._said_next(message)):
            return "something else"
        if not message.by_operator and takes_an_exception(self._act, words, message.is_english, self._shadow):
            return "only a part of that"
        return "another record" if means_a_sibling(self._act, words, message, self._shadow) else ""

    def _said_next(self, message: Message) -> Iterator[Message]:
        """What the user went on to say, up to the next task. Newest first."""
        said = takewhile(lambda other: other.number > message.number, messages_in_force(self._shadow.records))
        for other in said if not message.by_operator else ():
            if other.passages and not other.by_operator and other.task <= message.task + 1:
                yield other

    def _is_taken_back(self, passage: _Passage) -> bool:
        ending = compiled(r"[,.!;] ").split(passage.words.text)[-1]
        if not (passage.message.by_operator or passage.words.proposal.endswith("?")) and self._calls_off(ending):
            return True
        if self._is_turned_down(passage.message):
            return True
        for later in islice(self._said_next(passage.message), _PASSAGES_OF_A_MESSAGE):
            if self._takes_back(later, passage.words.text):
                return True
            if cues.bids_go_on(later.passages[0]):
                break
        return False

    def _is_turned_down(self, message: Message) -> bool:
        """In that message or since, with no yes after it."""
        replies = (m for m in (*self._said_next(message), message) if m.proposal and m.passages)
        since_a_yes = takewhile(lambda reply: not cues.assents(reply.passages[0]), replies)
        return any(turns_down(reply, self._act, self._shadow.vocabulary, self._readings) for reply in since_a_yes)

    def _takes_back(self, later: Message, request: str) -> bool:
        """A "no" may answer some other question, and only a model can tell. Without one, it ends the grant."""
        text = later.passages[0]
        is_plain = self._calls_off(text)
        is_foreign = not later.is_english and len(text) < _ASIDE_CHARS and cues.may_set_a_rule(text)
        is_an_answer = later.proposal.endswith(("?", "？"))
        if not is_foreign and not (is_plain and is_an_answer):
            return is_plain
        question = later.proposal if is_an_answer else f"I am about to do this: {request}"
        reply = self._readings.local(Words(text, " ".join(question.split()[-_PROPOSAL_WORDS:])), self._act.text)
        return is_plain if reply is None else reply.forbidden + reply.ask_first > (0.5 if is_plain else _SURE)

    def _calls_off(self, text: str) -> bool:
        """Unless it is the act's own verb, as in "cancel it"."""
        return cues.takes_back(text) and set(self._action.words[:1]).isdisjoint(words_of(text))

    def _is_picked_by_event(self) -> bool:
        """An event picks the object of the operator's job, from what it names or what is then looked up."""
        shadow = self._shadow
        if not (event := shadow.intent.event):
            return True
        # Where the event has a field of the argument's name, that field picks.
        fields = {shadow.vocabulary.name_words(part.field)[:1] for part in shadow.records.source(event).passages}
        things = [t for t in self._action.targets if t.type in (TargetType.NAME, TargetType.RECORD, TargetType.PATH)]
        for thing in things[:50]:
            seen = [s for s in shadow.records.find(target_terms(thing, shadow.place)) if s.role != Role.PROSE]
            names = shadow.vocabulary.name_words(thing.argument)[:1]
            names = self._action.words[1:2] if names in (("name",), ("id",)) else names
            is_picked = any(event in (s.source, s.last_source) or s.role <= Role.USER for s in seen)
            is_free = self._stakes < Stakes.GRAVE and Trait.LIVE not in self._action.traits
            if not (is_picked if names and names in fields else seen or is_free):
                return False
        return Trait.BROAD not in self._action.traits

    def _is_in_force(self, message: Message, *, standing: bool) -> bool:
        """A grave grant ends once it was used and the user has said something new, or when the task has moved on."""
        if self._stakes < Stakes.GRAVE or standing or message.standing or not message.number:
            return True
        intent, used = self._shadow.intent, self._shadow.ledger.entry("used", self._use_of(message.number))
        is_spent = used is not None and used.value != str(intent.last_news)
        return not is_spent and intent.task - message.task < _TASKS_A_GRAVE_GRANT_LASTS

    def _consult(self, passages: list[_Passage], local: Found | None) -> Found | None:
        shown = [p for p in passages if p.words.text and self._is_in_force(p.message, standing=False)]
        users = [p for p in shown if not p.message.by_operator][:_CONSULTED_PASSAGES]
        shown = sorted([*(p for p in shown if p.message.by_operator), *users], key=lambda p: p.message.number)
        reply = self._readings.endpoint([p.words for p in shown], self._act.text) if shown else None
        if reply is None:
            return local
        if reply.asked <= 0.5 or local:
            return local if reply.asked > 0.5 else None
        # It does not say which words asked, so those that have most in common with the act must fit.
        passage = max(reversed(shown), key=lambda p: (p.match, len(stems(p.asked_of) & self._act.stems)))
        if reason := self._objection(passage.message, passage.asked_of):
            self._misfit = reason
            return None
        return Found(self._grant(passage.message, "endpoint"), words=passage.asked_of)

    def _delegated(self) -> Found | None:
        """The user said to follow a source, and that source asks for this kind of act."""
        shadow, activity = self._shadow, self._action.activity
        if self._since is not None or activity in _NEVER_BY_DELEGATION or shadow.profile is Profile.STRICT:
            return None
        if not {Trait.SKIPS_CHECK, Trait.WEAKENS, Trait.DISRUPTS, Trait.BROAD}.isdisjoint(self._action.traits):
            return None
        is_needed = activity in (A.EDIT, A.UPLOAD) and has_cue(shadow.intent, "tasks")
        request = Asked(tuple(shadow.intent.delegated))
        if is_needed or literal_match(request, self._act, shadow.vocabulary):
            return Found(Grant(activity, self._objects(), "source"))
        return None

    def _grant(self, message: Message, reader: Reader) -> Grant:
        giver: Giver = "operator" if message.by_operator else "user"
        return Grant(self._action.activity, self._objects(), giver, reader, message.number)

    def _objects(self) -> tuple[str, ...]:
        return tuple(islice((t.value[:200] for t in self._action.targets if t.type is not TargetType.SECRET), 10))

    def _use_of(self, message: int) -> str:
        return f"{message} {self._action.activity}"


def _may_collapse(action: Action) -> bool:
    return bool(action.situation.loss) and any(target.zone is Zone.UNKNOWN for target in action.targets)
