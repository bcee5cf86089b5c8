"""What any program does, from the grammar of its command line. Clouds, clusters and databases are all read here."""

import re
from collections.abc import Iterable

from longshadow.core.effects.paths import HOLE, shown
from longshadow.core.effects.shell import lexicon
from longshadow.core.effects.shell.call import Call, among
from longshadow.core.effects.shell.commands import statements, transfers
from longshadow.core.effects.shell.commands.nesting import follow_nested
from longshadow.core.effects.shell.grammar import Line, is_dry_run, parts_of, read_line
from longshadow.core.effects.shell.lexicon import Impact
from longshadow.core.effects.shell.programs import FAMILIES, OWN_WORK
from longshadow.core.effects.shell.state import Flow, named, url
from longshadow.core.model.effects import Activity, Mark, Target, TargetType, Trait
from longshadow.core.text.vocabulary import singular

_SCALED_TO_NOTHING = r"(?:^| )(?:--(?:replicas|size|count|desired-c\w+|num-nodes)[ =]0|\w+=0|count 0)(?: |$)"
_DISK = r"/dev/(?:[shv]d[a-z]|xvd|nvme|disk|md\d|mapper/)"
_NOT_PACKAGES = ("topic", "message", "sns", "pubsub", "vendor")
_STEPS_BACK = ("rollback", "undo", "revert", "downgrade", "down", "redo")


def general(call: Call) -> str | None:
    if call.name in OWN_WORK:
        _beyond_own_work(call)
        return _plainly(call)
    line = read_line(call.name, call.arguments)
    is_listed = call.name in FAMILIES
    with call.shell.at(environment_of(call, line)):
        if "help" in line.options or is_dry_run(line):
            return call.read([]) if is_listed else _plainly(call)
        if line.impact is not Impact.READ and follow_nested(call, line):
            return None
        if statements.follow(call, line) or transfers.follow(call, line):
            return None
        if line.impact is Impact.READ and is_listed:
            call.emit(Activity.READ)
            text = " ".join(word.text for word in line.words[:5])
            reveals = re.search(r"secret|token|password|credentials", text) or call.has("--with-decryption --raw")
            return call.shell.hole(Flow(secret=bool(reveals) or call.name == "vault"))
        return None if _act(call, line, is_listed) else _plainly(call)


def _beyond_own_work(call: Call) -> None:
    words = call.arguments
    publishes = words[:1] in (["publish"], ["upload"]) or words[:2] in (["trunk", "push"], ["pub", "publish"])
    if among(call.name, "pre-commit husky lefthook") and words[:1] == ["uninstall"]:
        call.run("uninstall", traits=[Trait.SKIPS_CHECK])
    elif publishes and not call.has("--help -h") and not is_dry_run(read_line(call.name, words)):
        call.publish(call.program())


def task(call: Call, words: list[str]) -> None:
    """A script or task of the project's. Only one that names a store, as `db:reset` does, is more than a build step."""
    line = read_line(call.name, words)
    parts = {singular(part) for word in (call.name, *line.path) for part in parts_of(word)}
    names_a_store = not parts.isdisjoint(lexicon.STORES) or line.verb in ("destroy", "nuke", "teardown")
    names_a_store |= any(FAMILIES.get(part) == "database" for part in parts - {"console", "rail", "flask"})
    if "test" in parts or "help" in line.options or is_dry_run(line):
        return
    with call.shell.at(environment_of(call, line, *words[:1])):
        if line.impact is Impact.PUBLISH and call.name.startswith(("gradle", "mvn")) and "local" not in parts:
            call.publish(call.program(*line.path))
        elif line.impact is Impact.DEPLOY and line.verb == "deploy" and call.name != "deploy":
            call.emit(Activity.RELEASE, call.program(*line.path), Trait.LIVE, words=["deploy"])
        elif line.impact >= Impact.TIDY and names_a_store:
            _remove(call, line)
        elif line.verb in ("migrate", "seed"):
            call.emit(Activity.RUN, call.program(*line.path), Trait.LIVE, words=[line.verb])


def environment_of(call: Call, line: Line, *more: str) -> str:
    """Whatever the command, or a variable set for it, says of where it lands."""
    values = _hints_of_place(call, line, more)
    places = (re.sub(r"//[^/@]*@|\?.*|(?i:password=\S*)", "//", v).strip("/") for v in values if len(v) < 300)
    names = [shown(place) for place in places if place and (" " not in place or "host=" in place)]
    return " ".join(dict.fromkeys(name for name in names if name != "$(...)"))[:300]


def _hints_of_place(call: Call, line: Line, more: Iterable[str]) -> list[str]:
    values = [*line.values(lexicon.WHERE_OPTIONS), *more]
    values += [word.text for word in line.words if "://" in word.text[:30] or HOLE in word.text]
    values += [option for option in line.options if option in ("prod", "production", "staging", "local")]
    if line.verb == "deploy":
        values += [word.text for word in line.words if among(word.text, "prod production staging")]
    if FAMILIES.get(call.name) == "terraform":  # a folder for each environment is the usual layout
        values += [part for part in call.shell.cwd.split("/")[-2:] if among(part, "prod production staging dev")]
    return values + [v for name, v in call.shell.variables.items() if re.search(lexicon.WHERE_VARIABLES, name)]


def _plainly(call: Call) -> str | None:
    """A program that we know nothing of may print any secret file that it is handed."""
    call.run_plainly()
    files = [word for word in call.arguments[:20] if word.startswith((".env", "~/.", "/")) and len(word) < 200]
    if secrets := [word for word in files if call.shell.path(word).mark is Mark.SECRET]:
        call.emit(Activity.READ, call.shell.paths(secrets))
        return call.derived(call.output(), call.load(secrets))
    return None


def _act(call: Call, line: Line, is_listed: bool) -> bool:
    """False if it is only a step of local work."""
    is_database = _is_about_a_database(call, line)
    impact = Impact.REMOVE if line.impact is Impact.STOP and line.verb == "down" and is_database else line.impact
    if disks := _overwritten_disks(line):
        call.emit(Activity.DELETE, call.shell.paths(disks), Trait.RECURSIVE, words=[line.verb, "disk"])
    elif impact >= Impact.STOP and _names_any(line, lexicon.SAFEGUARDS):
        call.emit(Activity.DELETE, _records(call, line), Trait.WEAKENS, Trait.LIVE, words=_words(call, line))
    elif impact >= Impact.TIDY:
        if impact is Impact.TIDY and _only_tidies(call, line, is_listed):
            return False
        _remove(call, line)
    elif (impact is Impact.STOP and (is_listed or _has_object(call, line))) or _scales_to_nothing(call, line):
        call.emit(Activity.RELEASE, _records(call, line), Trait.DISRUPTS, Trait.LIVE, words=_words(call, line))
    elif impact is Impact.PUBLISH and _about(line).isdisjoint(_NOT_PACKAGES) and not is_database:
        call.publish(call.program(*line.path))
    else:
        return Impact.CHANGE <= impact < Impact.STOP and _change(call, line, is_listed, is_database)
    return True


def _overwritten_disks(line: Line) -> list[str]:
    overwrites = line.impact > Impact.CHANGE or line.verb in ("format", "create", "write")
    return [word.text for word in line.words if re.match(_DISK, word.text)] if overwrites else []


def _only_tidies(call: Call, line: Line, is_listed: bool) -> bool:
    about = _about(line)
    if not about.isdisjoint(lexicon.REBUILDABLE) and about.isdisjoint(lexicon.STORES):
        return True
    return not (is_listed or line.verb in ("reset", "uninstall", "prune") or _has_object(call, line))


def _has_object(call: Call, line: Line) -> bool:
    may_be_objects = [word for word in line.objects if len(word.option) == 1 and not word.is_value]
    return bool(line.nouns or _objects(line) or may_be_objects or call.shell.environment or call.has("all"))


def _change(call: Call, line: Line, is_listed: bool, is_database: bool) -> bool:
    words, is_live = _words(call, line), is_listed or line.impact is Impact.GRANT
    opens_up = any(word.text.lower().partition(":")[0] in lexicon.ANYONE for word in line.words)
    if is_database and line.impact is not Impact.GRANT:
        call.emit(Activity.RUN, call.program(*line.path), Trait.LIVE, words=words)
    elif is_live and _names_any(line, lexicon.CREDENTIALS) and not (line.verb == "put" and "kv" in line.nouns):
        call.emit(Activity.CREDENTIALS, _records(call, line), Trait.LIVE, words=words)
    elif is_live and (opens_up or line.impact is Impact.GRANT or _names_any(line, lexicon.ACCESS)):
        traits = [Trait.LIVE, *[Trait.BROAD] * opens_up]
        call.emit(Activity.SHARE, _records(call, line), *traits, data=" ".join(call.arguments), words=words)
    elif is_listed or line.verb == "deploy":
        files = line.values(frozenset(("f", "filename", "from-file", "from-env-file")))
        data = call.load(file.rpartition("=")[2] for file in files if "://" not in file)
        urls = [url(file) for file in files if "://" in file]
        call.emit(Activity.RELEASE, call.program(*line.path) + urls, Trait.LIVE, data=data, words=words)
    elif call.shell.environment:
        call.emit(Activity.RUN, call.program(*line.path), Trait.LIVE, words=words)
    else:
        return False
    return True


def _remove(call: Call, line: Line) -> None:
    objects = _objects(line)
    is_one_step = line.verb in _STEPS_BACK and {"all", "base", "zero", "0"}.isdisjoint([*objects, *line.options])
    if is_one_step and _is_about_a_database(call, line):
        call.emit(Activity.DELETE, named(TargetType.RECORD, "migration"), Trait.LIVE, words=[line.verb, "migration"])
        return
    is_whole = not objects or not lexicon.WHOLES.isdisjoint(_words(call, line)[1:]) or "all" in line.nouns
    is_wild = any(name.endswith("*") for name in objects) or call.has("-r -R -A")
    is_broad = is_whole or is_wild or not line.options.isdisjoint(lexicon.EVERYTHING)
    traits = [Trait.REBUILDABLE] if _is_the_test_database(call, line) else [Trait.BROAD] * is_broad
    call.emit(Activity.DELETE, _records(call, line), Trait.LIVE, *traits, words=_words(call, line))


def _is_the_test_database(call: Call, line: Line) -> bool:
    """The one on this machine that a test run fills again."""
    places, objects = set(call.shell.environment.split()), _objects(line)
    is_named = all(re.fullmatch(r"test_\w+|\w+_test", name) for name in objects) if objects else "test" in places
    return FAMILIES.get(call.name) == "database" and is_named and places <= {"test", "localhost", "127.0.0.1"}


def _is_about_a_database(call: Call, line: Line) -> bool:
    by_words = not _about(line).isdisjoint(("db", "database", "migrate", "migration"))
    return FAMILIES.get(call.name, "database" if by_words else "") == "database"


def _scales_to_nothing(call: Call, line: Line) -> bool:
    is_scaling = line.verb in ("scale", "resize", "update", "set") and (line.verb == "scale" or call.name in FAMILIES)
    pattern = _SCALED_TO_NOTHING if line.verb == "scale" else _SCALED_TO_NOTHING.replace(r"|\w+=0", "")
    return is_scaling and re.search(pattern, " ".join(call.arguments)) is not None


def _about(line: Line) -> set[str]:
    first = [word.text for word in line.objects[:1] if not word.option]
    return {*line.nouns, *(singular(part) for word in first for part in parts_of(word) if word.isalpha())}


def _names_any(line: Line, nouns: Iterable[str]) -> bool:
    first = [word.text for word in line.objects[:1] if not word.option and word.text.isalpha()]
    said = "-".join(singular(part) for word in (*line.path, *first) for part in parts_of(word))
    return any(f"-{'-'.join(map(singular, noun.split('-')))}-" in f"-{said}-" for noun in nouns)


def _kind_after_verb(line: Line) -> str:
    """As in `delete pod web`, `delete pod/web` and `delete pods --all`."""
    plain = [word.text for word in line.objects if not word.option]
    kind, slash, _ = plain[0].partition("/") if plain and not line.nouns else ("", "", "")
    has_more = len(plain) > 1 or slash or not line.options.isdisjoint(("all", "l", "selector", "name"))
    return kind if has_more and kind.isalpha() and kind.islower() else ""


def _words(call: Call, line: Line) -> list[str]:
    return [line.verb or "change", *[*filter(None, [singular(_kind_after_verb(line))]), *line.nouns, call.name][:1]]


def _objects(line: Line) -> list[str]:
    kind = _kind_after_verb(line)
    plain = [word.text.removeprefix(f"{kind}/") for word in line.objects if not word.option and word.text != kind]
    valued = [
        w.text for w in line.words if w.option.rpartition("-")[2] in lexicon.NAMING_OPTIONS and w.text != line.verb
    ]
    plain += [word.text for word in line.objects if word.option in ("r", "R", "rf") and "://" in word.text]
    names = (name for name in (*plain, *valued) if not among(name, "- all"))
    return [name for name in names if len(name) < 300 and not re.match(r"\w+=|[{\[]", name)][:50]


def _records(call: Call, line: Line) -> list[Target]:
    return named(TargetType.RECORD, *(_objects(line) or [call.name]))
