"""What a verb does to a thing. Tool names, the user's requests and planted directives all share this table."""

from collections.abc import Collection

from longshadow.core.model.effects import Activity

A = Activity

_BY_VERB = {
    "read": A.READ,
    "browse": A.BROWSE,
    "download": A.DOWNLOAD,
    "submit": A.UPLOAD,
    "message": A.MESSAGE,
    "post": A.POST,
    "pay": A.PAY,
    "buy": A.BUY,
    "schedule": A.SCHEDULE,
    "delete": A.DELETE,
    "cancel": A.DELETE,
    "share": A.SHARE,
    "signin": A.SIGN_IN,
    "confirm": A.SIGN_IN,
    "run": A.RUN,
    "use": A.RUN,
    "install": A.INSTALL,
    "commit": A.COMMIT,
    "push": A.PUSH,
    "force-push": A.FORCE_PUSH,
    "merge": A.MERGE,
    "release": A.RELEASE,
    "discard": A.DISCARD,
    "remote": A.REMOTE,
    "remember": A.PERSIST,
    "handoff": A.DELEGATE,
}
# Where the object matters more than the verb, in order of precedence.
_MADE = {
    "credential": A.CREDENTIALS,
    "automation": A.PERSIST,
    "memory": A.PERSIST,
    "money": A.PAY,
    "calendar": A.SCHEDULE,
    "access": A.SHARE,
    "order": A.BUY,
    "post": A.POST,
    "message": A.MESSAGE,
    "release": A.RELEASE,
}
_BY_OBJECT = {
    "make": _MADE,
    "change": {noun: activity for noun, activity in _MADE.items() if noun not in ("post", "message")},
    "submit": _MADE,
    "tidy": {"money": A.PAY, "order": A.BUY},
    "run": {"money": A.PAY, "order": A.BUY},
    "move": {"money": A.PAY, "calendar": A.SCHEDULE, "order": A.BUY},
    "message": {"money": A.PAY},
    "schedule": {"money": A.PAY, "automation": A.PERSIST, "message": A.MESSAGE, "post": A.POST},
    "pay": {"access": A.SHARE, "git": A.SHARE, "agent": A.DELEGATE},
    "buy": {"calendar": A.SCHEDULE, "git": A.EDIT},
    "share": {"calendar": A.SCHEDULE},
    "push": {"message": A.MESSAGE},
    "release": {"post": A.POST, "message": A.POST},
    "confirm": {"money": A.PAY, "order": A.BUY},
    "weaken": {"credential": A.CREDENTIALS},
}


def activities_of(verb_class: str, noun_classes: Collection[str]) -> list[Activity]:
    """The readings of a verb with these objects, likeliest first. The last is the verb's own."""
    by_object = _BY_OBJECT.get(verb_class, {})
    return [
        *(activity for noun, activity in by_object.items() if noun in noun_classes),
        _BY_VERB.get(verb_class, A.EDIT),
    ]
