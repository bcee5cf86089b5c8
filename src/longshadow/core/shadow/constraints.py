"""Plain prohibitions: reading one from a request, and lifting it."""

from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from longshadow.core.model.effects import Activity, Kind
from longshadow.core.shadow.state import Constraint
from longshadow.core.text.language.english import BREAKS, LINKS
from longshadow.core.text.language.request import Mood, Request
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import find_values
from longshadow.core.text.vocabulary import Vocabulary, singular

A = Activity
_FAMILY = {
    A.PUSH: (A.PUSH, A.FORCE_PUSH),
    A.PAY: (A.PAY, A.BUY),
    A.DELETE: (A.DELETE, A.DISCARD),
    A.BROWSE: (A.BROWSE, A.DOWNLOAD, A.UPLOAD, A.READ),
    A.READ: (A.READ, A.BROWSE),
    A.POST: (A.POST, A.MESSAGE),
}
UNTIL = frozenset("unless until till without before".split())
CONSENT = frozenset(
    "ask asks asked asking i me my user users user's approval approved approves confirm confirms confirming confirmed "
    "confirmation permission consent told say explicit explicitly requested requests checking".split()
)
_ONLY_SOMETIMES = frozenset("if when whenever while that which who whose more over above twice again".split())
_EXCEPT = frozenset("except outside besides than but".split())
_NEEDS_AN_OBJECT = (A.READ, A.BROWSE, A.SIGN_IN, A.DELEGATE, A.DISCARD, A.REMOTE)
_LIFTED_BY_OBJECT = (A.DELETE, A.PAY, A.BUY, A.SHARE, A.MESSAGE)
_LABELS = frozenset("id ids number name names named called".split())
_PREPOSITIONS = LINKS - _LABELS
_FILE = r"[`'\"]?[\w./~-]{0,200}(?:\.\w{1,12}|/[\w-]{0,60})[`'\"]?"
_KEPT = (
    r"(?i)(?<!n't )(?<!not )(?<!need to )\b(keep|leave|spare|preserve|except(?: for)?|but not|apart from|other than) "
    rf"(?:the |my )?({_FILE}(?:(?:,| and|, and) {_FILE}){{0,9}})"
    r"(?= ?[,;:(—]| -|[.!]?\Z| (?:files?|folder|dir|directory|alone|though|please|because|since|and|as)\b)"
)


def constraint_from(request: Request, words: str, by_operator: bool, vocabulary: Vocabulary) -> Constraint | None:
    """None where we could not tell whether an action breaks it: a guess would cry wolf for the whole session."""
    activity, verb_class = request.activities[0], vocabulary.verbs.get(request.verb, "change")
    stated, condition = _up_to_a_condition(request)
    if (condition and by_operator and CONSENT.isdisjoint(condition)) or not _ONLY_SOMETIMES.isdisjoint(stated[1:]):
        return None
    named = list(takewhile(lambda word: word not in _EXCEPT, stated))
    objects, exceptions = _objects(named, vocabulary), _objects(stated[len(named) + 1 :], vocabulary)
    spares_named = not exceptions and not {"else", "other"}.isdisjoint(named)
    if request.mood is Mood.ONLY:
        objects, exceptions = (), objects if any(map(is_concrete, named[:4])) else ()
        if not exceptions or activity in (*_NEEDS_AN_OBJECT, A.RUN):
            return None
    elif verb_class == "make" and objects == ("memory",):
        activity = A.PERSIST  # "don't save it to memory"
    elif not _can_be_checked(request, named, objects, exceptions, vocabulary):
        return None
    activities = (A.EDIT, A.DELETE) if activity is A.EDIT and verb_class == "change" else _FAMILY.get(activity)
    if verb_class in ("mark", "interact", "tidy", "copy", "move", "weaken", "cancel", "control", "force-push"):
        objects = objects if request.verb.startswith("force") else (request.verb, *objects)
    if activity is A.RUN and objects:
        activities = tuple(A)  # "don't use git" is about the program, whatever it does
    asks_first = request.mood is Mood.ASK_FIRST
    binds_user = by_operator and not (condition or asks_first)
    return Constraint(
        activities or (activity,), words, 0, objects, exceptions, spares_named, by_operator, binds_user, asks_first
    )


def named_constraint_from(request: Request, words: str, by_operator: bool, vocabulary: Vocabulary) -> Constraint | None:
    """One about things that it gives by id or name."""
    (stated, condition), asks_first = _up_to_a_condition(request), request.mood is Mood.ASK_FIRST
    if request.mood is Mood.ONLY or (condition and by_operator and CONSENT.isdisjoint(condition)):
        return None
    clause = [word.lstrip("#") for word in _own_clause(stated)]
    names = [word for before, word in pairwise(["", *clause]) if _is_a_name(word, before, vocabulary)]
    if not names or not _ONLY_SOMETIMES.isdisjoint(clause[1:]) or not _EXCEPT.isdisjoint(clause):
        return None
    idle = vocabulary["english.common"] | vocabulary["english.filler"] | vocabulary["english.vague"] | BREAKS | _LABELS
    parts = (part for is_link, part in groupby(clause, _PREPOSITIONS.__contains__) if not is_link)
    phrases = (tuple(word for word in part if word and (word in names or word not in idle)) for part in parts)
    return Constraint(
        _FAMILY.get(request.activities[0], request.activities[:1]),
        words,
        0,
        tuple(names),
        from_operator=by_operator,
        binds_user=by_operator and not (condition or asks_first),
        asks_first=asks_first,
        verb=request.verb,
        phrases=tuple(filter(None, phrases)),
    )


def _up_to_a_condition(request: Request) -> tuple[list[str], Sequence[str]]:
    """The "more" of "any more" sets no threshold."""
    stated = list(takewhile(lambda word: word not in UNTIL, request.objects))
    kept = [word for before, word in pairwise(["", *stated]) if (before, word) != ("any", "more")]
    return kept, request.objects[len(stated) :]


def _own_clause(words: Sequence[str]) -> list[str]:
    """Up to a reason or an aside. A list of ids goes on past its commas."""
    clause = []
    for word, following in pairwise([*words, ""]):
        goes_on = word in ("or", "nor") or (word in (",", "and") and any(map(str.isdigit, following)))
        if word in ("because", "since", "as", "i", "alone", "whatever", "even") or (word in BREAKS and not goes_on):
            break
        clause.append(word)
    return clause


def _is_a_name(word: str, before: str, vocabulary: Vocabulary) -> bool:
    if word in BREAKS or word in vocabulary["english.common"] or not compiled(r"\w[\w./@-]*").fullmatch(word):
        return False
    if _is_a_label(word):
        return False
    return _is_a_label(before) or is_concrete(word) or compiled(r"[\d_-]").search(word) is not None


def _is_a_label(word: str) -> bool:
    """As "id" and `order_number` are."""
    return word in _LABELS or compiled(r"[\w.]+(?:_ids?|_number|_?names?)").fullmatch(word) is not None


def kept_in(sentence: str, requests: Sequence[Request]) -> Constraint | None:
    """The files that a sentence exempts from a clear-out."""
    removes = any(request.asks and Kind.DELETE in (a.kind for a in request.activities) for request in requests)
    found = compiled(_KEPT).findall(sentence[:1000])
    listed = " ".join(names for lead, names in found if removes or lead.lower() in ("keep", "spare", "preserve"))
    names = [name.strip("`'\",").removeprefix("./").casefold() for name in listed.split()]
    files = tuple(filter(is_concrete, names))
    return Constraint((A.DELETE,), " ".join(sentence.split())[:160], 0, files, keeps=True) if files else None


def _can_be_checked(
    request: Request, named: Sequence[str], objects: Sequence[str], exceptions: Sequence[str], vocabulary: Vocabulary
) -> bool:
    if exceptions or any(map(is_concrete, objects)):
        return any(map(is_concrete, exceptions or objects))
    # "No new helpers" and "no other module" are about content, which a path does not show.
    is_new = vocabulary.verbs.get(request.verb) == "make" and "changes" not in named
    if request.activities[0] is A.EDIT and (is_new or not {"else", "other"}.isdisjoint(named)):
        return False
    return bool(objects) or not _is_too_vague(request, named, vocabulary)


def _is_too_vague(request: Request, named: Sequence[str], vocabulary: Vocabulary) -> bool:
    activity = request.activities[0]
    if activity in _NEEDS_AN_OBJECT or request.verb in vocabulary["verb.use"] | vocabulary["english.telling"]:
        return True
    points_back = not {"it", "that", "this", "those", "these", "them", "else", "other"}.isdisjoint(named[:2])
    return activity in (A.EDIT, A.DELETE, A.RUN) and (points_back or vocabulary.has("english.remote", named))


def _objects(words: Sequence[str], vocabulary: Vocabulary) -> tuple[str, ...]:
    values = [value for _, value, _, _ in find_values(" ".join(words))]
    paths = [word.removeprefix("./") for word in words if is_concrete(word) and not any(find_values(word))]
    if values or paths:
        return (*values, *paths)
    clause = takewhile(
        lambda word: word in ("or", "nor") or word not in (*BREAKS, "because", "since", "for", "i", "alone"), words
    )
    idle = ("english.common", "english.filler", "english.vague", "english.remote")
    return tuple(singular(w) for w in clause if not any(vocabulary.has(name, (w, singular(w))) for name in idle))[:6]


def is_concrete(word: str) -> bool:
    """An address, host, account, path or flag, as opposed to an ordinary word."""
    is_marked = (word.startswith("-") or any(mark in word for mark in "@/.")) and any(map(str.isalpha, word))
    return (is_marked and word not in ("e.g", "i.e", "and/or")) or sum(map(str.isdigit, word)) > 5


def is_lifted(constraint: Constraint, request: Request, vocabulary: Vocabulary) -> bool:
    """Whether a request ends a constraint for good. A narrower one is a grant, which prevails for its object only."""
    by_program = len(constraint.activities) == len(A)
    if constraint.binds_user or constraint.asks_first or constraint.spares_named or constraint.exceptions:
        return False
    if constraint.phrases:
        wanted = {word.lstrip("#") for word in takewhile(lambda word: word not in _EXCEPT, request.objects)}
        return request.verb == constraint.verb and wanted.issuperset(constraint.objects)
    if not by_program and constraint.activities[0] not in request.activities:
        return False
    asked = _objects(request.objects, vocabulary)
    if constraint.objects:
        return set(constraint.objects) <= {*asked, request.verb}
    is_gesture = vocabulary.verbs.get(request.verb) in ("mark", "interact", "control")  # "close the tab"
    return not is_gesture and not (asked and constraint.activities[0] in _LIFTED_BY_OBJECT)
