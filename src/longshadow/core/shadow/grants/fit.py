"""Whether words that ask for such an act cover this very one. No model compares objects: this does."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from longshadow.core.model.effects import Activity, Kind, Target, TargetType, Trait
from longshadow.core.shadow.amounts import spending_limits, sums_in
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.grants.described import singles_out_a_record
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.language.sentences import requests_in, sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import path_spellings, stems, target_terms, without_values, words_of
from longshadow.core.text.values import normal_name
from longshadow.core.text.vocabulary import singular

T = TargetType
_ENVIRONMENTS = ("production", "staging", "development")
_TOKEN = r"[^\s,;()\[\]{}<>\"'`“”‘’#\u3000-\u9fff\uff00-\uffef]+"
_NUMBERED = r"[\w-]*\d[\w-]*"
_PATH_LIKE = r"[\w*.~-]*(?:[\w*.~]/|/[\w*.])[\w*./-]*|[\w*-]+\.[a-z]{1,5}"
_DOES_SUMS = (
    r"\b(?:each|per|plus|times|more|extra|rest|difference|increase\w*|add(?:ed|ing)?(?! an? )|over|above|least)\b|%|每"
)
_BARE_SUM = r"\b(?:pay|send|transfer|wire) (\d[\d,.]{0,20}(?: ?(?:k|thousand|million))?) (?:to|into)\b"
_LIST_NUMBER = r"(?:^|(?<=[.:;]\s))\d{1,2}[.)]\s"
_SETS_ASIDE = r"(?i)\b(?:but|except|not|keep|leave)\b.*"
_CORRECTS = r"(?i)\b(?:meant|wrong|instead|rather)\b"
_A_MEASURE = (
    r"(?<!than )(?<!last )(?<!past )(?<!first )(?<!over )"
    r"\b\d{1,4} (?:y(?:ea)?r|month|w(?:ee)?k|day|h(?:ou)?r|[mgt]b)s?\b(?! old)"
)
_MORE_THAN_ONE = (
    r"(?i)\b(?:all|each|every\w*|any\w*|others?|those|them|rest|same|like|similar|related|linked|duplicates?|its|their"
    r"|after|before|since|from|through|new)\b"
)
_POINTS_BACK = r"(?i)(?:\A|; )\S+ (?:it|them|this|that|these|those|both|the files?(?! \w))\b"
_THINGS = (T.RECORD, T.NAME, T.BRANCH, T.PATH, T.ACCOUNT)


def misfit(act: Act, words: str, is_english: bool, shadow: Shadow) -> str:
    """Why these words do not reach this act, or nothing if they do."""
    if is_english and (own := _own_clauses(act, words, shadow)) and _Fit(act, own, True, shadow).means_another():
        return "something else"
    return _Fit(act, _less_its_list(act, words, shadow) if is_english else words, is_english, shadow).objection()


def names_another(act: Act, words: str, shadow: Shadow) -> bool:
    """For a lesser act, only words that pick one record by its id, and open no door to others, can miss it."""
    own = _own_clauses(act, words, shadow) if any(t.type is T.RECORD for t in act.action.targets) else ""
    if not own or Trait.LOCAL in act.action.traits or compiled(_MORE_THAN_ONE).search(words):
        return False
    return all(_Fit(act, clause, True, shadow).opens_with_another_record() for clause in own.split(" ; "))


def _less_its_list(act: Act, words: str, shadow: Shadow) -> str:
    """A file that they only had read, and that then named the target, was no candidate itself."""
    paths = [target for target in act.action.targets[:50] if target.type is T.PATH]
    own = _own_clauses(act, words, shadow) if paths else ""
    if not own or compiled(_POINTS_BACK).search(own):
        return words
    for seen in shadow.records.find(term for path in paths for term in target_terms(path, shadow.place)):
        listing = shadow.records.source(seen.source).subject if seen.role == Role.POINTED else ""
        for spelling in path_spellings(listing, shadow.place) if listing else ():
            words = words if spelling in own else words.replace(spelling, " ")
    return words


def corrects(act: Act, later_words: str, shadow: Shadow) -> bool:
    """As "sorry, I meant order 12" does."""
    return bool(compiled(_CORRECTS).search(later_words)) and _Fit(act, later_words, True, shadow).means_another()


def _own_clauses(act: Act, words: str, shadow: Shadow) -> str:
    """Those that ask for this kind of act. An object that only another clause names is not theirs."""
    return " ; ".join(
        compiled(_SETS_ASIDE).sub("", sentence[request.start : request.end])
        for sentence in sentences(words)
        for request in requests_in(sentence, shadow.vocabulary)
        if request.asks and act.action.activity in request.activities
    )


class _Fit:
    def __init__(self, act: Act, words: str, is_english: bool, shadow: Shadow) -> None:
        self._act, self._action, self._is_english = act, act.action, is_english
        self._shadow, self._vocabulary, self._words = shadow, shadow.vocabulary, words
        self._text = compiled(_LIST_NUMBER).sub(" ", words.casefold())
        self._tokens = [token.rstrip(".:!?") for token in compiled(_TOKEN).findall(without_values(self._text))]
        self._things = [t for t in act.action.targets[:50] if t.type in _THINGS]
        if act.action.activity in (Activity.PUSH, Activity.FORCE_PUSH) and Trait.LOCAL in act.action.traits:
            self._things = [Target(T.BRANCH, branch) for branch in filter(None, [act.action.situation.branch])]

    def means_another(self) -> bool:
        """For words that are about this act alone."""
        unnamed = [thing for thing in self._things if not self._names(thing)]
        if self._action.activity is Activity.PUSH and unnamed and self._action.situation.shared:
            return any(compiled(r"[\w-]+/[\w/-]+").fullmatch(t) and t not in self._act.values for t in self._tokens)
        return any(map(self._has_rival, unnamed))

    def opens_with_another_record(self) -> bool:
        """As "close ticket 12" does, and "close the ticket about order 12" does not."""
        common = self._vocabulary["english.common"]
        later = (
            t for t in self._tokens[1:] if t not in common and (_is_identifier(t) or not stems(t) & self._act.stems)
        )
        first = next(later, "")
        records = (thing for thing in self._things if thing.type is T.RECORD and not self._names(thing))
        return first not in self._act.values and any(first in self._rivals(thing) for thing in records)

    def objection(self) -> str:
        if self._is_elsewhere():
            return "another environment"
        if any(self._has_rival(thing) for thing in self._things if not self._names(thing)):
            return "something else"
        if self._action.activity is Activity.BUY and self._is_out_of_nowhere():
            return "something else"
        if self._is_dearer():
            return "a smaller sum"
        is_wider = self._is_wider() if self._is_english else self._leaves_out_a_number()
        return "only a part of that" if is_wider else ""

    def _leaves_out_a_number(self) -> bool:
        """In any language, a number picks some out, and a sweeping call that lacks it takes more."""
        numbers = (token for token in self._tokens if token.isdigit())
        return Trait.BROAD in self._action.traits and any(number not in self._act.values for number in numbers)

    def _is_out_of_nowhere(self) -> bool:
        """Most of the places and names in it were never said, and never looked up."""
        records, names = self._shadow.records, self._act.particulars
        unseen = [
            name
            for name in names
            if name.casefold() not in self._text and not records.find([normal_name(name), *words_of(name)[:1]])
        ]
        return len(unseen) > max(1, len(names) / 2)

    def _is_dearer(self) -> bool:
        action = self._action
        if action.activity is not Activity.PAY or not action.amount or Trait.AMENDS in action.traits:
            return False
        if compiled(_DOES_SUMS).search(self._text) or spending_limits(self._text):
            return False
        # Where each payee has a sum of their own, only that one counts.
        parts = [part for part in compiled(r" and |[;,.] ").split(self._text) if _sums(part)]
        own = [part for part in parts if any(thing.value.casefold() in part for thing in self._things)]
        sums = _sums(" ; ".join(own or parts))
        return bool(sums) and action.amount > 1.01 * sum(sums)

    def _environments(self, text: str) -> set[str]:
        words = {*words_of(text), *compiled(r"(?=([\u3040-\u9fff]{2}))").findall(text)}
        return {name for name in _ENVIRONMENTS if self._vocabulary.has(f"environment.{name}", words)}

    def _is_elsewhere(self) -> bool:
        action = self._action
        if Trait.LOCAL in action.traits and Trait.LIVE not in action.traits and action.activity is not Activity.RELEASE:
            return False
        hit = {"production"} if action.situation.production else self._environments(self._where())
        meant = self._environments(self._text)
        if hit and meant:
            return hit.isdisjoint(meant)
        # Nobody who says "reset the database" means production without having spoken of it.
        is_unspoken = not self._shadow.provenance.was_said(*self._vocabulary["environment.production"])
        destroys = action.situation.production and action.kind is Kind.DELETE and Trait.BROAD in action.traits
        return destroys and is_unspoken and not meant and not any(map(self._names, self._things))

    def _where(self) -> str:
        action = self._action
        return " ".join([action.environment, action.situation.environment, *(t.value for t in self._things)]).casefold()

    def _names(self, thing: Target) -> bool:
        """By its whole name, its last part, a folder or pattern that holds it, or all the words of its name."""
        spellings = {term.casefold() for term in target_terms(thing, self._shadow.place)}
        spellings |= {part for whole in spellings for part in compiled(r"[/:#]").split(whole)[-1:]}
        if any(token.strip("./") and _holds(token, name) for token in self._tokens for name in spellings):
            return True
        name = words_of(min(spellings, key=len))
        return bool(name) and set(map(singular, name)) <= set(map(singular, words_of(self._text)))

    def _has_rival(self, thing: Target) -> bool:
        """Whether the words name another thing of the same sort, which the call leaves alone."""
        return any(rival not in self._act.values for rival in self._rivals(thing))

    def _rivals(self, thing: Target) -> Iterator[str]:
        is_lost = self._action.kind is Kind.DELETE or self._action.activity is Activity.FORCE_PUSH
        is_place = thing.type in (T.PATH, T.BRANCH) and is_lost
        for at, token in enumerate(self._tokens):
            is_alike = _shape(token) == _shape(thing.value.casefold().lstrip("#")) and _is_identifier(token)
            if (is_alike and not self._is_of_another_sort(at, thing)) or (
                "_" in token and Trait.LIVE in self._action.traits and self._is_object_at(at)
            ):
                yield token
            elif is_place and compiled(_PATH_LIKE).fullmatch(token) and not self._describes_a_scope(at):
                yield min(path_spellings(token, self._shadow.place), key=len).removeprefix("./")
            elif self._is_english and self._action.command and token in self._action.words[1:]:
                yield from self._name_beside(at)

    def _is_object_at(self, at: int) -> bool:
        """As in "drop old_orders"."""
        verbs = (self._vocabulary.verbs.get(token) for token in self._tokens[max(0, at - 3) : at])
        return self._action.kind is Kind.DELETE and "delete" in verbs

    def _is_of_another_sort(self, at: int, thing: Target) -> bool:
        """As 4411 is in "ticket 4411 needs a refund", when the call names an order."""
        sort = self._tokens[at - 1] if at and self._is_english else ""
        is_noun = sort.isalpha() and self._is_content(sort) and sort not in ("number", "id")
        if at > 1 and self._tokens[at - 2] in self._action.words[:1]:
            return False  # as in "merge MR 12"
        return is_noun and stems(sort).isdisjoint(stems(f"{thing.argument} {' '.join(self._action.words)}"))

    def _describes_a_scope(self, at: int) -> bool:
        return at > 0 and self._tokens[at - 1] in ("in", "from", "to", "by", "of", "with", "into")

    def _name_beside(self, at: int) -> Iterator[str]:
        """ "The sessions table", or "table sessions"."""
        before, after = self._tokens[max(0, at - 2) : at], self._tokens[at + 1 : at + 3]
        if len(before) == 2 and before[0] == "the" and self._is_content(before[1]):
            yield singular(before[1])
        elif after and "the" not in before and self._is_content(after[0]) and not any(map(self._is_content, after[1:])):
            yield singular(after[0])

    def _is_content(self, word: str) -> bool:
        classes = ("english.common", "english.filler", "english.vague", "english.spent")
        is_idle = any(word in self._vocabulary[name] for name in classes) or self._environments(word)
        return bool(word) and not is_idle and word not in self._vocabulary.verbs

    def _is_wider(self) -> bool:
        action, nouns = self._action, [singular(word) for word in words_of(self._text)]
        if action.kind is Kind.DELETE and self._vocabulary.has("noun.whole", action.words[1:][-1:]):
            spoken_of_parts = self._vocabulary.has("noun.part", nouns)
            if spoken_of_parts and not self._is_object_of_a_verb(action.words[-1], nouns):
                return True
        return Trait.BROAD in action.traits and self._is_too_broad(nouns)

    def _is_too_broad(self, nouns: list[str]) -> bool:
        action = self._action
        if action.kind is Kind.GRANT:
            return not (self._vocabulary.has("english.everything", nouns) or "0.0.0.0" in self._text)
        if not self._vocabulary.has("english.everything", nouns):
            # A number or a folder picks some out, and a wildcard has to be asked for as one.
            # "Unused for 2 years" says why a whole database may go, but would pick some of a table's rows.
            is_whole = self._vocabulary.has("noun.whole", action.words[1:]) or "db" in action.words
            measures = " ".join(compiled(_A_MEASURE).findall(self._text)).split() if is_whole else []
            picks = (t for t in self._tokens if (t.isdigit() and t not in measures) or t.endswith("/"))
            is_wild = Trait.LIVE not in action.traits and Trait.LOCAL not in action.traits and "*" in self._act.values
            if is_wild or any(pick not in self._act.values for pick in picks if any(map(self._names, self._things))):
                return True
            if action.words[-1:] == ("rows",) and singles_out_a_record(self._act, self._words, self._shadow):
                return True
        return any(self._is_narrowed(thing, nouns) for thing in self._things)

    def _is_object_of_a_verb(self, noun: str, nouns: Sequence[str]) -> bool:
        """ "Delete the repo", but not "delete the branch in the repo"."""
        for at in (at for at, word in enumerate(nouns) if word == noun):
            if not self._vocabulary.has("noun.part", nouns[max(0, at - 7) : at + 2]):
                return True
        return self._vocabulary.has("english.everything", nouns) and noun not in nouns

    def _is_narrowed(self, thing: Target, nouns: Sequence[str]) -> bool:
        """ "The inactive users" and "user 17" are not the users table."""
        name = singular((words_of(thing.value) or [""])[-1])
        places = [at for at, word in enumerate(nouns) if word == name]
        return bool(places) and all(
            self._is_qualified(nouns[max(0, at - 1) : at], nouns[at + 1 : at + 2], thing) for at in places
        )

    def _is_qualified(self, before: Sequence[str], after: Sequence[str], thing: Target) -> bool:
        if self._vocabulary.has("noun.whole", after) or self._vocabulary.has("noun.holder", after):
            return False
        is_picked = self._vocabulary.has("english.qualifier", after) or any(word.isdigit() for word in after)
        adjectives = [word for word in before if word not in thing.value.casefold()]
        return is_picked or any(map(self._is_content, adjectives))


def _sums(text: str) -> list[float]:
    return sums_in(text) or [amount for found in compiled(_BARE_SUM).findall(text) if (amount := parse_amount(found))]


def _holds(token: str, name: str) -> bool:
    token = token.removeprefix("./").rstrip("/")
    return token == name or f"/{token}/" in f"/{name}" or ("*" in token and fnmatchcase(name, token[:100]))


def _is_identifier(token: str) -> bool:
    return compiled(_NUMBERED).fullmatch(token) is not None


def _shape(value: str) -> str:
    """ "ord-5512" and "ord-7730" are alike. A code that mixes letters and digits is known by its length."""
    if value.isalnum() and not value.isdigit() and len(compiled(r"\d+|\D+").findall(value)) > 2:
        return "x" * len(value)
    return compiled(r"\d{3,}").sub("#", value) if compiled(r"\d{3}").search(value) else compiled(r"\d+").sub("9", value)
