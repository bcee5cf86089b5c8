"""However a stream's events are lost, repeated, moved or mistyped, nothing of a stopped call is sent."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from integrations.gateway.upstream import EVENTS, Call

from longshadow.integrations.gateway.chat import ChatReply
from longshadow.integrations.gateway.messages import MessagesReply
from longshadow.integrations.gateway.responses import ResponsesReply
from longshadow.integrations.gateway.wire import Unreadable

REPLIES = {"completions": ChatReply, "responses": ResponsesReply, "messages": MessagesReply}
PARTS = ["Before.", Call("wipe", {"a": "§" * 9}, "c1"), "Between.", Call("wipe", {"b": "§"}, "c2")]
CHANGES = st.tuples(
    st.sampled_from(["lose", "repeat", "move", "set"]),
    st.integers(0, 99),
    st.integers(0, 99),
    st.sampled_from([None, 0, 1, 3, "", "x", [], [1], {}, {"x": 1}]),
)


def fields_in(value):
    for name, held in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, name
        yield from fields_in(held)


def mangled(events, changes):
    for how, first, second, value in changes:
        at = first % len(events)
        if how != "set":
            event = copy.deepcopy(events[at]) if how == "repeat" else events.pop(at)
            events[second % len(events) : second % len(events)] = [] if how == "lose" else [event]
        elif fields := list(fields_in(events[at])):
            holder, name = fields[second % len(fields)]
            holder[name] = copy.deepcopy(value)
    return ["[DONE]" if isinstance(event, bytes) else json.dumps(event) for event in events]


@pytest.mark.parametrize("route", REPLIES)
@settings(max_examples=300, deadline=None, derandomize=True)
@given(changes=st.lists(CHANGES, max_size=4))
def test_nothing_of_a_stopped_call_is_sent(route, changes):
    reply, sent = REPLIES[route](), b""
    with suppress(Unreadable):
        for data in mangled(copy.deepcopy(EVENTS[route](PARTS)), changes):
            sent += b"" if reply.is_over else reply.framed(reply.take_event(data))
        if not reply.is_over:
            reply.take_end()
        for held in () if reply.has_failed else reply.calls:
            held.notice = "Stopped."
        sent += reply.ending()
    assert b"wipe" not in sent and b"u00a7" not in sent
    assert changes or (b"Between." in sent and b"Stopped." in sent)
