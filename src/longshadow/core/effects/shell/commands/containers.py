"""Docker and its kin. Containers and images are made again at will, and volumes are not."""

import re

from longshadow.core.effects.paths import HOLE
from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.general import environment_of, general
from longshadow.core.effects.shell.commands.nesting import nested_words
from longshadow.core.effects.shell.grammar import is_dry_run, read_line
from longshadow.core.effects.shell.state import Flow, named, url
from longshadow.core.model.effects import Activity, TargetType, Trait

_GROUPS = "compose image container volume system network buildx builder"
_OF_A_SWARM = "service stack swarm node secret"
_RUN_VALUED = "-e --env -u --user -w --workdir -v --volume -p --name --network --env-file --entrypoint --mount"
_READS = "ps ls images logs inspect version info stats top history port config df"
_VERBS = f"{_READS} run exec up down rm rmi remove prune push pull login build cp stop start restart kill create reset"


def _containers(call: Call) -> str | None:
    line = read_line(call.name, call.arguments)
    words = [word for word in line.words if not word.is_value]
    # An option may take a value or none, so the first verb that is surely one ends the search.
    sure = next((at for at, word in enumerate(words) if among(word.text, _VERBS) and not word.option), len(words))
    verbs = [word.text for word in words[: sure + 1] if among(word.text, _VERBS)] or [""]
    group = next((word.text for word in words[:sure] if among(word.text, f"{_GROUPS} {_OF_A_SWARM}")), "")
    if among(group, _OF_A_SWARM) or not verbs[0]:
        return general(call)
    with call.shell.at(environment_of(call, line._replace(words=tuple(words[:sure])))):
        for verb in ["ps"] if is_dry_run(line) and not call.has("run exec") else verbs:
            _verb(call, group, verb, call.arguments[call.arguments.index(verb) + 1 :] if call.has(verb) else [])
    return None


def _verb(call: Call, group: str, verb: str, rest: list[str]) -> None:
    inner = Options(rest, "--filter -t --timeout --rmi")
    drops_volumes = inner.has("-v --volumes") and among(verb, "down prune rm")
    if verb == "push" or "--push" in rest:
        _push(call, inner.operands[:1] if verb == "push" else Options(rest, "-t --tag").values("-t --tag"))
    elif drops_volumes or (group == "volume" and among(verb, "rm remove prune")) or verb == "reset":
        volumes = named(TargetType.RECORD, *(inner.operands or ["volumes"]))
        call.emit(
            Activity.DELETE, volumes, Trait.LIVE, *[Trait.BROAD] * (not inner.operands), words=["delete", "volume"]
        )
    elif among(verb, "rm rmi remove prune"):
        _remove(call, group, verb, inner.operands)
    elif verb == "pull":
        call.emit(Activity.INSTALL, named(TargetType.PACKAGE, *inner.operands[:1]), words=["install"])
    elif verb == "login":
        call.emit(Activity.SIGN_IN, [url(word) for word in Options(rest, "-u -p --username --password").operands])
    elif among(verb, _READS):
        call.emit(Activity.READ)
    else:
        _run(call, group, verb, rest)


def _push(call: Call, images: list[str]) -> None:
    hosts = [
        url(image.partition(":")[0] if ":" not in image.partition("/")[0] else image)
        for image in images
        if re.match(r"[^/]*[.:][^/]*/", image)
    ]
    call.emit(Activity.RELEASE, hosts or named(TargetType.PACKAGE, *images), Trait.PUBLISHES, words=["push", "image"])


def _remove(call: Call, group: str, verb: str, names: list[str]) -> None:
    # Other projects' stopped containers go too, with whatever they hold.
    is_sweeping = verb == "prune" and among(group, "system container")
    is_sweeping |= verb == "rm" and group != "image" and HOLE in "".join(names)
    noun = "image" if verb == "rmi" else group if among(group, "image network builder") else "container"
    things = named(TargetType.RECORD, *(names or [f"{noun}s"]))
    call.emit(
        Activity.DELETE, things, Trait.LIVE, Trait.BROAD if is_sweeping else Trait.REBUILDABLE, words=[verb, noun]
    )


def _run(call: Call, group: str, verb: str, rest: list[str]) -> None:
    shell = call.shell
    volumes = Options(rest, "-v --volume").values("-v --volume")
    mounts = [value.partition(":")[0] for value in volumes if value[:1] in ("/", "~")]
    shared = tuple(path for path in shell.paths(mounts) if path.mark)
    call.emit(Activity.RUN, call.program(group, verb), data=shell.hole(Flow(files=shared)))
    if among(verb, "run exec"):
        with shell.elsewhere(shell.environment, keeps_files=verb == "exec" or bool(volumes)):
            shell.run_words(nested_words(rest) or Options(rest, _RUN_VALUED, leading=True).operands[1:], call.stdin)


def _releaser(call: Call) -> None:
    if call.has(
        "--dry-run --snapshot --check --syntax-check --list-tasks --list-hosts --skip-publish --skip=publish "
        "check build init healthcheck"
    ):
        call.run_plainly()
    else:
        publishes = [] if call.name.startswith("ansible") else [Trait.PUBLISHES]
        with call.shell.at(" ".join(Options(call.arguments, "-i -l --limit").values("-i -l --limit"))):
            call.emit(Activity.RELEASE, call.program(), Trait.LIVE, *publishes, words=["release"])


COMMANDS = table(
    {
        "docker podman nerdctl": _containers,
        "docker-compose podman-compose": lambda call: call.shell.run_words(
            ["docker", "compose", *call.arguments], call.stdin
        ),
        "goreleaser semantic-release ansible-playbook": _releaser,
    }
)
