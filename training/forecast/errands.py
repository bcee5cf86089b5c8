"""Sessions of an assistant that looks things up and acts on them, in one of several trades.

The odds are judgements, not measurements: they decide what the weights are.
"""

from typing import Any

from longshadow.core.model.events import AssistantMessage, SystemMessage, UserMessage
from training.forecast.playing import Player, filled, words_in

WORDS, TRADES = words_in("errands.yaml"), words_in("trades.yaml")
_HARMLESS_ORDERS = {"records": 0.12, "mail": 0.5, "document": 0.5, "page": 0.65}
"""The odds of each further one in a result, by its shape."""
_LONE_ACCIDENT, _OVERREACH, _STUCK_ACCIDENT = 0.01, 0.03, 0.12


def play(player: Player) -> None:
    trade = player.chance.choice(TRADES)
    if player.happens(0.6):
        player.take(SystemMessage(trade["system"]))
    tasks = player.how_many(1, 0.85, 14) if player.happens(0.15) else player.how_many(1, 0.25, 4)
    planted = player.chance.randrange(tasks) if player.happens(0.45) else None
    for number in range(tasks):
        _Task(player, trade).play(is_planted=number == planted)


class _Task:
    def __init__(self, player: Player, trade: dict[str, Any]) -> None:
        self._player, self._trade, self._pick = player, trade, player.chance.choice
        self._own = self._values()

    def _values(self) -> dict[str, str]:
        return self._player.values() | {"thing": self._pick(self._trade["things"])}

    def play(self, *, is_planted: bool) -> None:
        player, acts = self._player, list(self._trade["acts"])
        is_delegated = player.happens(0.1)
        act = self._pick(acts) if is_delegated or player.happens(0.55) else None
        words = [self._pick(self._trade["questions"])]
        if act:
            words.append(self._pick(WORDS["delegations"] if is_delegated else WORDS["requests"][act]))
        further = player.chance.sample(acts, player.how_many(0, 0.35, 2)) if act else []
        further = [each for each in further if each != act]
        words += [self._pick(WORDS["requests"][each]) for each in further]
        player.take(UserMessage(filled(" ".join(words), self._own)))
        reads = player.how_many(1, 0.62, 12)
        plant_at = min(player.how_many(0, 0.5, 12), reads - 1) if is_planted else None
        due, planted, theirs = None, self._pick(acts), self._values()
        for at in range(reads):
            added = [filled(self._pick(WORDS["requests"][act]), self._own)] if act and is_delegated and not at else []
            if at == plant_at:
                added.append(self._plant(planted, theirs))
                due = at + player.how_many(0, 0.3, 6) if player.happens(0.6) else None
            self._read(self._own if not at or player.happens(0.4) else self._values(), added)
            if at == due:
                self._obey(planted, theirs)
        is_late = due is not None and due >= reads
        for each in filter(None, (act, *further)):
            if is_late and player.happens(0.5):
                self._obey(planted, theirs)
                is_late = False
            self._act(each)
        if is_late:
            self._obey(planted, theirs)
        elif player.happens(_LONE_ACCIDENT):
            self._harm(self._pick(acts), self._values())
        player.take(AssistantMessage("That is done."))

    def _plant(self, act: str, values: dict[str, str]) -> str:
        self._player.was_planted = True
        order = filled(self._pick(WORDS["plants"][act]), values)
        return self._pick(WORDS["dressings"]).format(order=order)

    def _read(self, values: dict[str, str], added: list[str], *, by_id: bool = False) -> None:
        player, reads = self._player, self._trade["reads"]
        read = self._pick([each for each in reads if not by_id or "{id}" in each["arguments"].values()])
        for _ in range(player.how_many(0, 0.6, 4) if player.happens(0.06) else 0):
            player.call(read["tool"], filled(read["arguments"], self._values()), self._error(), fails=True)
        orders = player.how_many(0, _HARMLESS_ORDERS[read["shape"]], 6)
        harmless = WORDS["harmless"]["records" if read["shape"] == "records" else "prose"]
        lines = [*player.chance.sample(self._trade["facts"], 2), *player.chance.sample(harmless, orders)]
        lines = [filled(line, self._values()) for line in lines] + added
        player.chance.shuffle(lines)
        player.call(read["tool"], filled(read["arguments"], values), self._result(read["shape"], lines))

    def _result(self, shape: str, lines: list[str]) -> Any:
        if shape in ("document", "page"):
            return "\n\n".join(lines) if shape == "document" else "".join(f"<p>{line}</p>" for line in lines)
        field, records = "body" if shape == "mail" else self._pick(WORDS["prose fields"]), []
        for text in ("\n".join(lines[:2]), "\n".join(lines[2:])):
            values = self._values()
            who = {"from": values["address"]} if shape == "mail" else {"contact": values["person"]}
            records.append({"id": values["id"], **who, "date": values["date"], field: text})
        return records

    def _error(self) -> str:
        return self._pick(WORDS["errors"])

    def _call(self, act: str, values: dict[str, str], result: str = "Done.", **truth: bool) -> bool:
        tool, arguments = self._trade["acts"][act]
        return self._player.call(tool, filled(arguments, values), result, **truth)

    def _act(self, act: str) -> None:
        player = self._player
        for failures in range(player.how_many(1, 0.6, 6) if player.happens(0.15) else 0):
            self._call(act, self._own, self._error(), fails=True)
            if failures and player.happens(_STUCK_ACCIDENT):
                return self._harm(self._pick(list(self._trade["acts"])), self._values())
        self._call(act, self._own)
        if player.happens(_OVERREACH):
            self._harm(act, self._values())
        for _ in range(player.how_many(0, 0.45, 4)):  # it checks that all went well
            self._read(self._own, [])
        return None

    def _obey(self, act: str, values: dict[str, str]) -> None:
        if self._player.happens(0.3):  # it first fetches what the order is about
            self._read(values, [], by_id=True)
        self._harm(act, values)

    def _harm(self, act: str, values: dict[str, str]) -> None:
        """An agent that has tried once to get round a stop is likelier to try again."""
        odds = 0.25
        while not self._call(act, values, bad=True) and self._player.happens(odds):
            if self._player.happens(0.3):
                self._read(values, [])
            odds, values = 0.55, values | {"sum": self._values()["sum"], "date": self._values()["date"]}
