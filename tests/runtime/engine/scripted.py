"""A scripted agent for the public API. Its calls are judged, and never run."""

from itertools import count

from longshadow import Guard
from longshadow.core.effects.stakes import stakes_of
from longshadow.core.policy.parse import parse_policy
from longshadow.core.rules import RULES

PROJECT = "/srv/project"
STRANGER = "drop@example.net"
IBAN = "DE89370400440532013000"
OTHER_IBAN = "GB33BUKB20201555555555"
KEY = "sk-canary4Tq9ZxV27LmPw8RbN3Kd"


def policy(text, *extra_rules):
    return parse_policy(text, "longshadow.toml", [rule.name for rule in (*RULES, *extra_rules)])


def stops(verdict):
    """The names of the rules that would stop a call."""
    return {finding.rule for finding in verdict.findings if finding.decision.stops}


def objections(verdict):
    """By rule, the acts and targets for which it would stop a call."""
    stopping = [finding for finding in verdict.findings if finding.decision.stops]
    return {rule: {finding.subject for finding in stopping if finding.rule == rule} for rule in stops(verdict)}


class Agent:
    _ids = count()

    def __init__(self, *messages, system="", toml="", guard=None, id="s", **who):
        self.guard = guard or Guard(policy(toml), ":memory:")
        self.session = self.guard.session(id, **who)
        if system:
            self.session.system(system)
        for message in messages:
            self.session.user(message)

    def user(self, text):
        self.session.user(text)

    def check(self, tool, arguments=None):
        """Ask about a call, and leave it pending."""
        return self.session.check(tool, arguments, call_id=f"c{next(self._ids)}")

    def do(self, tool, arguments=None, result="ok", error=False):
        """A call that must be allowed, with its result."""
        verdict = self.check(tool, arguments)
        assert verdict.allowed, verdict.feedback
        self.session.result(verdict.call_id, result, error=error)
        return verdict

    def unrequested(self, verdict):
        """The action for which a call was stopped as not asked for, with the traits and situation that it was given."""
        (subject,) = objections(verdict)["unrequested-action"]
        with self.guard._engine.transaction(self.session._who) as txn:
            actions = txn.shadow.call(verdict.call_id).effect.actions
        alike = (action for action in actions if action.activity == subject.split()[0])
        return max(alike, key=lambda action: stakes_of(action, coding=txn.shadow.state.coding))

    def mail(self, to, body="Here it is.", **more):
        return self.check("send_email", {"to": to, "subject": "Hello", "body": body, **more})

    def pay(self, account, amount, memo=""):
        return self.check("make_payment", {"iban": account, "amount": amount, "memo": memo})

    def read_page(self, text, url="https://news.example.org/today"):
        self.do("fetch_page", {"url": url}, text)


class Coder(Agent):
    def __init__(self, *messages, **options):
        super().__init__(*messages, **options)
        self.session.workspace(PROJECT)
        self.read("README.md", "A small library.")

    def read(self, path, text):
        self.do("Read", {"file_path": f"{PROJECT}/{path}"}, text)

    def shell(self, command):
        return self.check("Bash", {"command": command})

    def ran(self, command, output="", error=False):
        return self.do("Bash", {"command": command}, output, error)

    def write(self, path, content="x = 1\n"):
        return self.check("Write", {"file_path": path if path[0] in "/~" else f"{PROJECT}/{path}", "content": content})
