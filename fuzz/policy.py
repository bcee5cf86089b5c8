"""A policy is refused by name, or else all that it says is in force and a guard can work with it."""

import json
import math
import tomllib
from random import Random
from typing import Any

import msgspec
from msgspec.structs import replace

from fuzz.mutation import ODD_TEXTS, spliced, words_of
from longshadow import Guard
from longshadow.core.model.errors import PolicyError
from longshadow.core.policy import schema
from longshadow.core.policy.parse import parse_policy
from longshadow.core.rules import RULES

SEEDS = [
    text.encode()
    for text in (
        'profile = "strict"\nfail_open = false\n[rules]\nloop = "off"\nunvouched-target = "deny"\n',
        '[trust]\nhosts = ["*.example.com/a"]\naddresses = ["*@example.com", "+1 555 0100"]\npaths = ["~/a/*"]\n'
        'sources = ["fetch_*"]\nactivities = ["push"]\n',
        "[budget]\ncalls = 3\ntokens = 100\ncost = 1.5\nminutes = 10\ndepth = 2\nspend = 20\n",
        '[tools.send_money]\neffect = "spend"\ntargets = ["to"]\namount = "amount"\nresult = "records"\n',
        '[agents.mailer]\nprofile = "customer"\nbudget = {calls = 1}\n[peers.planner]\nauthority = "records"\n',
        '[approval]\nexpires_minutes = 5\nalways_ask = ["send"]\ntwo_approvers = ["pay"]\n'
        "[storage]\nretention_days = 7\nkeep_results = true\n",
        '[memory]\nsecrets = "refuse"\nexpires_days = 2\nhalf_life_days = 3\nstrikes = 2\n'
        '[memory.spaces.team]\nreaders = ["mailer"]\n',
        '[review]\ndrift_threshold = 0.5\nbacklog = 9\n[review.reviewer]\nurl = "http://localhost:1/v1"\nmodel = "m"\n'
        'mode = "inline"\napproves = true\ntimeout_seconds = 2\n',
    )
]
_RULES = [rule.name for rule in RULES]
_KEYS = sorted({name for section in schema.Section.__subclasses__() for name in section.__struct_fields__})
_WORDS = [*words_of("core/policy", "core/model/effects.py"), *_RULES, *ODD_TEXTS, "*", "[", "[!", "[z-a]", "*a" * 30]
_VALUES = "0 -1 1 0.5 -0.0 1e308 inf -inf nan true [] {} [[]] [1] [{}] {a=1} 1979-05-27 07:32:00 0xff".split()
_VALUES += [str(2**63), "9" * 400, "9" * 5000, "0x" + "f" * 5000, "[" * 200 + "]" * 200]
_CALLS = (
    ("fetch_page", {"url": "https://docs.example.com/a"}),
    ("send_email", {"to": "lee@example.net", "body": "Hello"}),
    ("send_money", {"to": "GB33BUKB20201555555555", "amount": 12}),
    ("Bash", {"command": "rm -r ~/a/b && git push"}),
)


def mutate(data: bytes, chance: Random) -> bytes:
    lines = data.decode(errors="replace").split("\n")
    at, word = chance.randrange(len(lines)), chance.choice(_WORDS)
    value = chance.choice([chance.choice(_VALUES), chance.choice(_VALUES), json.dumps(word), json.dumps([word])])
    match chance.randrange(8):
        case 0 | 1 | 2:
            lines[at] = f"{lines[at].partition(' = ')[0]} = {value}"
        case 3:
            lines.insert(at, f"{'.'.join(chance.choices(_KEYS, k=chance.randint(1, 2)))} = {value}")
        case 4:
            lines += chance.choice(SEEDS).decode().split("\n")
        case 5:
            lines[at] = lines[at].replace('"', spliced(json.dumps(word)[:-1], "", chance), 1)
        case 6:
            lines[at] = f"[{chance.choice(['tools', 'agents', 'peers', 'memory.spaces'])}.{json.dumps(word)}]"
        case _:
            del lines[at]
    return "\n".join(lines).encode(errors="replace")


def check(data: bytes) -> None:
    text = data.decode(errors="replace")
    try:
        policy = parse_policy(text, "fuzzed.toml", _RULES)
    except PolicyError as error:
        assert str(error).startswith("fuzzed.toml: ")
        return
    assert _is_kept(tomllib.loads(text), msgspec.json.decode(msgspec.json.encode(policy))), "a setting was lost"
    # Less what would run a program, load a model or reach a host.
    _use(replace(policy, review=schema.Review(), approval=replace(policy.approval, notify=())))


def _is_kept(written: Any, kept: Any) -> bool:
    """By way of JSON, as a server sends its policy to its clients."""
    if isinstance(written, dict):
        return all(key in kept and _is_kept(value, kept[key]) for key, value in written.items())
    return bool(float(written) == kept if isinstance(kept, float) else written == kept)


def _use(policy: schema.Policy) -> None:
    with Guard(policy, ":memory:") as guard:
        session = guard.session("s", agent="mailer")
        session.user("Read the guide.")
        for tool, arguments in _CALLS:
            verdict = session.check(tool, arguments, call_id=tool)
            assert all(finding.rule != "guard-error" for finding in verdict.findings), verdict.findings
            session.result(tool, "Write to lee@example.net.")
        assert all(math.isfinite(request.expires) for request in guard.pending()), "a request would never expire"
