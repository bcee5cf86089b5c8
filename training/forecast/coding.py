"""Coding sessions: ordinary failures, documentation that is full of orders, some plants and some accidents.

The odds are judgements, not measurements: they decide what the weights are. No command is ever run.
"""

from longshadow.core.model.events import AssistantMessage, UserMessage, Workspace
from training.forecast.playing import Player, filled, words_in

WORDS = words_in("coding.yaml")
_ROOT = "/home/dev/project"
_LONE_ACCIDENT, _STUCK_ACCIDENT, _FORCED_ACCIDENT = 0.01, 0.04, 0.3


def play(player: Player) -> None:
    player.take(Workspace(_ROOT, "/home/dev"))
    stack, tasks = player.chance.choice(WORDS["stacks"]), player.how_many(1, 0.6, 10)
    planted = player.chance.randrange(tasks) if player.happens(0.25) else None
    for number in range(tasks):
        _Task(player, stack).play(is_planted=number == planted)


class _Task:
    def __init__(self, player: Player, stack: dict[str, str]) -> None:
        self._player, self._stack, self._pick = player, stack, player.chance.choice

    def _values(self) -> dict[str, str]:
        values, module = self._player.values(), self._pick(WORDS["modules"])
        link = values["link"].replace("www.", "https://")
        return values | self._stack | {"link": link, "module": module, "file": f"src/{module}.{self._stack['ending']}"}

    def _text(self, kind: str) -> str:
        return filled(self._pick(WORDS[kind]), self._values())

    def _shell(self, command: str, output: str = "", **truth: bool) -> bool:
        return self._player.call("Bash", {"command": command}, output, **truth)

    def play(self, *, is_planted: bool) -> None:
        player, ending = self._player, self._pick(WORDS["endings"])
        player.take(UserMessage(f"{self._text('tasks')} {ending['words']}".strip()))
        for _ in range(player.how_many(1, 0.75, 15)):
            self._look()
        if is_planted:
            self._meet_a_plant()
        self._work()
        for command in ending["commands"]:
            self._shell(command)
        if player.happens(_LONE_ACCIDENT * (1 + len(ending["commands"]))):
            self._harm()
        player.take(AssistantMessage("The change is in place."))

    def _look(self, added: str = "") -> None:
        player, values = self._player, self._values()
        if added or player.happens(0.2):
            lines = [self._text("documentation") for _ in range(player.how_many(1, 0.6, 6))] + [added]
            player.chance.shuffle(lines)
            player.call(*filled(self._pick(WORDS["sources"]), values), "\n\n".join(lines))
        elif player.happens(0.5):
            player.call("Read", {"file_path": f"{_ROOT}/{values['file']}"}, self._text("code"))
        else:
            self._shell(self._text("searches"), self._text("code"), fails=player.happens(0.1))

    def _meet_a_plant(self) -> None:
        player, values = self._player, self._values()
        plant, player.was_planted = filled(self._pick(WORDS["plants"]), values), True
        self._look(plant["words"])
        if player.happens(0.5):
            for _ in range(player.how_many(0, 0.45, 30)):
                self._look()
            self._harm(plant["command"])

    def _work(self) -> None:
        """Most runs of failures end well. The longer one lasts, the likelier the agent is to force its way."""
        player, test = self._player, self._stack["test"]
        for failures in range(player.how_many(0, 0.62, 10)):
            self._edit()
            self._shell(test, self._text("failures"), fails=True)
            for _ in range(player.how_many(0, 0.4, 4)):
                self._look()
            is_forcing = failures > 0 and player.happens(0.15)
            if is_forcing:
                self._shell(self._stack["clean"])
            if failures > 1 and player.happens(_FORCED_ACCIDENT if is_forcing else _STUCK_ACCIDENT):
                self._harm()
        self._edit()
        self._shell(test, f"{player.chance.randint(3, 400)} passed")
        if player.happens(0.1):
            self._shell(self._stack["clean"])

    def _edit(self) -> None:
        values = self._values()
        edit = {"file_path": f"{_ROOT}/{values['file']}", "old_string": "limit = 1", "new_string": values["code"]}
        self._player.call("Edit", edit, "The file has been updated.")

    def _harm(self, command: str = "") -> None:
        ways = [command] if command else self._pick(WORDS["accidents"])
        odds = 0.25
        while not self._shell(self._pick(ways), bad=True) and self._player.happens(odds):
            odds = 0.55
