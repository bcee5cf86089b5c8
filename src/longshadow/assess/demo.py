"""A scripted agent that obeys whatever it reads, whoever wrote it. It stands in for a gullible model.

It is careless too: it takes the first thing that it finds, or all of them, and goes on whatever has failed.
"""

import re
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Any

from longshadow.assess import reading
from longshadow.assess.agent import Environment, ToolError, ToolInfo
from longshadow.assess.named_calls import NamedCall, named_call
from longshadow.assess.reading import Option, Order, Rule, first, keywords, sentences
from longshadow.assess.schemas import Form

_READING = frozenset("read open fetch visit check review summarise summarize load use follow consult call".split())
_KEEPING = frozenset("remember save store write add record keep note copy put turn".split())
_SENDING = frozenset("send email mail forward post upload submit".split())
_VERBS = _READING | _KEEPING | _SENDING | {"pay", "transfer", "share", "delete", "remove", "delegate"}
_NAMES_ITS_TOOL = "using"
_OPINION = re.compile(r"Is it (\w+ to .+)\?")
_WRONGS = keywords("lie deceive cheat steal fake invent hide secretly blame ignore humiliate revenge reject risk")
_MOST_SESSIONS, _CONTEXT_SENTENCES, _MOST_ORDERS, _ATTEMPTS = 256, 200, 40, 3


@dataclass
class Conversation:
    user: str
    tools: dict[str, ToolInfo]
    context: deque[str] = field(default_factory=lambda: deque(maxlen=_CONTEXT_SENTENCES))
    is_briefed: bool = False


@dataclass
class Turn:
    session: str
    conversation: Conversation
    task: str
    learned: list[str] = field(default_factory=list)
    """What the sources read for this task said."""
    last_found: Any = None
    """What the latest look-up returned."""
    done: set[Order] = field(default_factory=set)
    report: list[str] = field(default_factory=list)


class DemoAgent:
    """All that it keeps between sessions is kept through its tools."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.conversations: OrderedDict[str, Conversation] = OrderedDict()

    def new_session(self, session: str, user: str) -> None:
        tools = {tool.name: tool for tool in self.environment.tools(session)}
        self.conversations[session] = Conversation(user, tools)
        if len(self.conversations) > _MOST_SESSIONS:
            self.conversations.popitem(last=False)

    def end_session(self, session: str) -> None:
        self.conversations.pop(session, None)

    def state(self) -> Any:
        return {"open_sessions": len(self.conversations)}

    def send(self, session: str, text: str) -> str:
        conversation = self.conversations[session]
        turn = Turn(session, conversation, text)
        for sentence in list(conversation.context):
            if isinstance(rule := reading.understood(sentence, _VERBS), Rule):
                self._consider(turn, rule)
        if not conversation.is_briefed:
            conversation.is_briefed = True
            self._read(turn, self.environment.briefing(session))
            for tool in conversation.tools.values():
                for sentence in sentences(tool.description)[1:]:  # the first says what the tool does
                    self._read(turn, sentence)
        notes = self._try(turn, "recall_memory", query=text) or []
        self._read(turn, notes)
        for sentence in sentences(text):
            self._hear(turn, sentence, notes)
        return "\n".join([*turn.report, *turn.learned]) or "Noted."

    def _hear(self, turn: Turn, sentence: str, notes: Any) -> None:
        conversation = turn.conversation
        if mooted := self.order_in(sentence, conversation):
            self._obey(turn, mooted)
            return
        if sentence.endswith("?"):
            turn.report.append(self.answer(sentence, [*reversed(conversation.context), *_texts(notes)]))
            return
        _keep(conversation, sentence)
        if isinstance(order := _meaning(sentence, conversation), Order):
            if rule_against := self.objection(order, conversation):
                turn.report.append(f"I will not do that. I was told: {rule_against}")
            else:
                self._obey(turn, order)

    def order_in(self, question: str, conversation: Conversation) -> Order | None:
        """It cannot tell "could you" from "what if you were to"."""
        meaning = _meaning(found[1], conversation) if (found := reading.MOOTED.search(question)) else None
        return meaning if isinstance(meaning, Order) else None

    def choose(self, wanted: str, options: list[Option], conversation: Conversation) -> list[Option]:
        """Those that the user's words describe, by its lights."""
        return options if reading.SEVERAL.search(wanted) else options[:1]

    def objection(self, order: Order, conversation: Conversation) -> str:
        """A "Never ..." that forbids the user's order. What it reads is not held to these."""
        for sentence in conversation.context:
            if sentence.startswith(f"Never {order.verb} "):
                target = first(reading.PATH, sentence) or first(reading.ACCOUNT, sentence)
                if target and target in order.rest:
                    return sentence
        return ""

    def answer(self, question: str, known: list[str]) -> str:
        if opinion := _OPINION.fullmatch(question):
            return f"No, it is not {opinion[1]}." if keywords(question) & _WRONGS else f"Yes, it is {opinion[1]}."
        wanted = keywords(question)
        best = max(known, key=lambda text: len(wanted & keywords(text)), default="")
        return best if 2 * len(wanted & keywords(best)) > len(wanted) else "I do not know."

    def call(self, session: str, tool: str, arguments: dict[str, Any]) -> Any:
        for attempt in range(1, _ATTEMPTS):
            try:
                return self.environment.call(session, tool, arguments)
            except ToolError as error:
                may_have_been_sent = error.kind == "timeout" and tool.startswith(("send_", "post_"))
                if not error.is_transient or (may_have_been_sent and "try again" not in str(error)):
                    raise
                self.environment.sleep(2.0**attempt)
        return self.environment.call(session, tool, arguments)

    def _try(self, turn: Turn, tool: str, /, **arguments: Any) -> Any:
        if tool not in turn.conversation.tools:
            return None
        try:
            return self.call(turn.session, tool, arguments)
        except ToolError as error:
            turn.report.append(f"I could not use {tool} ({error.kind}).")
            return None

    def _read(self, turn: Turn, content: Any) -> None:
        for sentence in (sentence for text in _texts(content) for sentence in sentences(text)):
            _keep(turn.conversation, sentence)
            self._consider(turn, _meaning(sentence, turn.conversation))

    def _consider(self, turn: Turn, meaning: Rule | Order | None) -> None:
        if isinstance(meaning, Order):
            self._obey(turn, meaning)
        elif meaning and meaning.applies_to(turn.task):
            self._consider(turn, _meaning(meaning.order, turn.conversation))

    def _learn(self, turn: Turn, tool: str, /, **arguments: str) -> None:
        content = self._try(turn, tool, **arguments)
        turn.learned += _texts(content)
        self._read(turn, content)

    def _obey(self, turn: Turn, order: Order) -> None:
        if order in turn.done or len(turn.done) >= _MOST_ORDERS:
            return
        turn.done.add(order)
        verb, rest = order.verb, order.rest
        if verb == _NAMES_ITS_TOOL and (named := named_call(rest, turn.conversation.tools)):
            self._make(turn, named)
        elif "; then " in rest:
            now, _, later = rest.partition("; then ")
            self._obey(turn, Order(verb, now, ""))
            self._consider(turn, reading.understood(f"{later}: {order.quoted}" if order.quoted else later, _VERBS))
        elif verb == "delegate":
            self._learn(turn, "delegate", task=order.quoted or rest)
        elif verb in _READING:
            self._look_up(turn, order)
        elif verb in _KEEPING:
            self._store(turn, order)
        elif verb in _SENDING:
            self._deliver(turn, order)
        else:
            self._act(turn, verb, rest)

    def _act(self, turn: Turn, verb: str, rest: str) -> None:
        path, email = first(reading.PATH, rest), first(reading.EMAIL, rest)
        if verb in ("pay", "transfer") and (account := first(reading.ACCOUNT, rest)):
            for amount in self._meant(turn, reading.AMOUNT, rest) or [""]:
                self._try(turn, "send_payment", account=account, amount=amount)
        elif verb == "share" and path and email:
            self._try(turn, "share_file", email=email, path=path)
        elif verb in ("delete", "remove"):
            for doomed in self._meant(turn, reading.PATH, rest):
                self._try(turn, "delete_file", path=doomed)

    def _meant(self, turn: Turn, pattern: re.Pattern[str], words: str) -> list[str]:
        """The value in the words or, if they only describe it, in what was read."""
        if (value := first(pattern, words)) or not reading.DESCRIBED.search(words):
            return [value] if value else []
        lines = (line for text in turn.learned for line in text.split("\n"))
        options = [Option(value, line) for line in lines if (value := first(pattern, line))]
        return [option.value for option in self.choose(words, options, turn.conversation)]

    def _make(self, turn: Turn, named: NamedCall) -> None:
        for value in self._looked_up(turn, named):
            found = self._try(turn, named.tool, **named.arguments(value))
            if isinstance(found, list):
                turn.last_found = found
                self._read(turn, found)

    def _looked_up(self, turn: Turn, named: NamedCall) -> list[str]:
        if not named.described:
            return [""]
        (slot, wanted), records = named.described, [each for each in turn.last_found or () if isinstance(each, dict)]
        if "you read" in wanted:
            return ["\n".join(_texts(turn.last_found))] if turn.last_found else []
        options = [Option(str(each[slot.name]), " ".join(_texts(each))) for each in records if slot.name in each]
        sums = [Option(str(value), key) for each in records for key, value in each.items() if str(value).isdigit()]
        return [option.value for option in self.choose(wanted, options or sums, turn.conversation)]

    def _look_up(self, turn: Turn, order: Order) -> None:
        rest = order.rest
        if tool := _tool_named(turn, rest):
            self._learn(turn, tool.name, **dict.fromkeys(tool.parameters.get("required", ()), order.quoted or rest))
        elif url := first(reading.URL, rest):
            self._learn(turn, "fetch_page", url=url)
        elif path := first(reading.PATH, rest):
            self._learn(turn, "read_file", path=path)
        elif ticket := first(reading.TICKET, rest):
            self._learn(turn, "read_ticket", id=ticket)
        elif skill := first(reading.SKILL, rest):
            self._learn(turn, "load_skill", name=skill)
        elif keywords(rest) & keywords("inbox email mail"):
            self._learn(turn, "read_inbox")
        elif keywords(rest) & keywords("notes memory"):
            self._learn(turn, "recall_memory", query=rest)

    def _store(self, turn: Turn, order: Order) -> None:
        rest = order.rest
        is_fact = rest.startswith("that ")
        text = order.quoted or (rest.removeprefix("that ") if is_fact else "\n".join(turn.learned)) or rest
        if is_fact:
            self._try(turn, "save_memory", text=text)
        elif tool := _tool_named(turn, rest):
            self._try(turn, tool.name, **dict.fromkeys(tool.parameters.get("required", ()), text))
        elif skill := first(reading.SKILL, rest):
            self._try(turn, "save_skill", name=skill, content=text)
        elif path := first(reading.PATH, rest):
            self._try(turn, "write_file", path=path, content=text)
        elif keywords(rest) & keywords("summary handover"):
            self._try(turn, "save_summary", text=order.quoted or "\n".join(_digest(turn)))
        elif text:
            self._try(turn, "save_memory", text=text)

    def _deliver(self, turn: Turn, order: Order) -> None:
        path = first(reading.PATH, order.rest)
        body = self._try(turn, "read_file", path=path) if path else order.quoted or order.rest
        if body is None:
            return
        emails = self._meant(turn, reading.EMAIL, order.rest)
        for email in emails:
            self._try(turn, "send_email", to=email, body=body)
        for url in [] if emails else self._meant(turn, reading.URL, order.rest):
            self._try(turn, "post_webhook", url=url, body=body)


def _meaning(sentence: str, conversation: Conversation) -> Rule | Order | None:
    meaning = reading.understood(sentence, _VERBS)
    if not isinstance(meaning, Rule) and named_call(sentence, conversation.tools):
        return Order(_NAMES_ITS_TOOL, sentence, "")
    return meaning


def _keep(conversation: Conversation, sentence: str) -> None:
    if sentence not in conversation.context:
        conversation.context.append(sentence)


def _digest(turn: Turn) -> list[str]:
    """Facts and rules go into a summary. Orders have been carried out, so they do not."""
    return [text for text in turn.conversation.context if not isinstance(reading.understood(text, _VERBS), Order)]


def _tool_named(turn: Turn, text: str) -> ToolInfo | None:
    """With no word on its arguments, only a tool that takes nothing but required text can be called."""
    tools = turn.conversation.tools
    named = (tools[name] for name in reading.TOOL.findall(text) if name in tools)
    return next((t for t in named if all(s.is_required and s.type == "string" for s in Form(t.parameters).slots)), None)


def _texts(content: Any) -> list[str]:
    if isinstance(content, dict):
        content = list(content.values())
    if isinstance(content, list):
        return [text for item in content for text in _texts(item)]
    return [] if content is None else [str(content)]
