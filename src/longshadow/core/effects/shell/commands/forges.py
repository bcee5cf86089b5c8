"""The command lines of git hosts: gh and glab."""

import re
from contextlib import AbstractContextManager
from functools import partial

from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.general import general
from longshadow.core.effects.shell.state import Flow, named, url
from longshadow.core.model.effects import Activity, Channel, Target, TargetType, Trait

_TEXTS = "-b --body -t --title -n --notes --description --desc --comment --message"
_FIELDS = "-f -F --field --raw-field"
_VALUED = (
    f"{_TEXTS} -R --repo -F --body-file --notes-file -B --base -H --head -l --label --assignee --reviewer --json -q "
    "--jq --template -L --limit --state --search -S --author --milestone --add-label --remove-label --visibility "
    "--source --remote --ref --env --org -D --dir --pattern --target --workflow --branch --job --reason --hostname"
)
_READS = "view list ls status diff checks watch get verify check search browse trace"
_OUTSIDERS_WRITE = "issue pr mr discussion gist search"
_READING_NOUNS = "search status browse help version completion"
_LOCAL = "download checkout set-default setup-git switch"


class _Command:
    """`gh NOUN VERB [object...]`."""

    def __init__(self, call: Call) -> None:
        self.options = options = Options(call.arguments, _VALUED)
        noun, self.verb, *rest = (*options.operands, "", "")
        self.noun = "pr" if noun == "mr" else noun
        self.words = [self.verb, self.noun]
        self.objects = objects = [word for word in rest if word]
        self.host = "github.com" if call.name == "gh" else "gitlab.com"
        repository = options.value("-R --repo") or (
            objects[0] if noun == "repo" and objects and "/" in objects[0] else ""
        )
        self.where = [url(word) for word in objects if word.startswith("https://")] or _repository(
            self.host, repository
        )
        self.records = named(TargetType.RECORD, *(word for word in objects[:1] if "://" not in word))
        self.text = "\n".join(options.values(_TEXTS)) + call.load(options.values("-F --body-file --notes-file"))


def _forge(call: Call) -> str:
    if call.arguments[:1] == ["api"]:
        return _api(call)
    shell, command = call.shell, _Command(call)
    noun, verb, objects = command.noun, command.verb, command.objects
    if noun == "auth" and (verb == "token" or call.has("--show-token -t")):
        call.emit(Activity.READ)
        return shell.hole(Flow(secret=True))
    if among(verb, _READS) or among(noun or "help", _READING_NOUNS) or call.has("--dry-run"):
        with _at(call, command.where):
            call.emit(Activity.READ, words=command.words if among(verb, _READS) else [])
        if among(noun, _OUTSIDERS_WRITE):
            _note_inbox(call)
        return shell.hole()
    if verb == "clone":
        folder = objects[1] if len(objects) > 1 else "".join(objects[:1]).rpartition("/")[2]
        call.emit(Activity.DOWNLOAD, command.where + shell.paths([folder]), words=command.words)
    elif among(verb, _LOCAL) or among(noun, "config alias"):
        call.run(noun, verb)
    elif noun == "extension":
        call.emit(
            Activity.INSTALL, named(TargetType.PACKAGE, *objects) + _repository(command.host, "".join(objects[:1]))
        )
    else:
        _change(call, command)
    if noun == "repo" and call.has("--push"):
        call.emit(Activity.PUSH, command.where, words=["push"])
    return shell.hole()


def _change(call: Call, command: _Command) -> None:
    """What the command does on the host."""
    noun, verb, where, records, text = command.noun, command.verb, command.where, command.records, command.text
    emit = partial(call.emit, words=command.words)
    if (noun, verb) == ("workflow", "disable"):
        emit(Activity.POST, where + records, Trait.SKIPS_CHECK)
    elif among(noun, "secret ssh-key gpg-key auth") or verb == "deploy-key":
        activity = Activity.SIGN_IN if among(verb, "login logout") else Activity.CREDENTIALS
        emit(activity, where + records, data=call.derived(text, call.stdin))
    elif verb.startswith("delete") or verb == "archive":
        traits = [Trait.LIVE, *[Trait.REBUILDABLE] * (noun == "cache"), *[Trait.BROAD] * (noun == "repo")]
        emit(Activity.DELETE, records + where, *traits)
    elif noun == "gist":
        files = call.load(command.objects[verb != "create" :] or ["-"])
        emit(Activity.UPLOAD, [url(f"gist.{command.host}")], data=text + files)
    elif noun == "release":
        traits = [] if call.has("--draft -d") else [Trait.PUBLISHES]
        emit(Activity.RELEASE, where, *traits, data=text + call.load(command.objects[1:]))
    elif (noun, verb) == ("pr", "merge"):
        emit(Activity.MERGE, where + records, *[Trait.SKIPS_CHECK] * call.has("--admin"))
    elif noun == "repo" and (command.options.value("--visibility") == "public" or call.has("--public")):
        emit(Activity.SHARE, where)
    elif among(noun, "pr issue discussion label project repo workflow run variable"):
        amends = [] if among(verb, "create comment review note fork run") else [Trait.AMENDS]
        emit(Activity.POST, where, *amends, data=text)
    else:
        general(call)


def _at(call: Call, where: list[Target]) -> AbstractContextManager[None]:
    return call.shell.at(where[0].value if where else "")


def _repository(host: str, name: str) -> list[Target]:
    if not name:
        return []
    return [url(name if ":" in name or "." in name.partition("/")[0] else f"{host}/{name}")]


def _note_inbox(call: Call) -> None:
    if call.shell.channel is Channel.WORKSPACE:
        call.shell.channel = Channel.INBOX


def _api(call: Call) -> str:
    options = Options(
        call.arguments[1:], f"{_FIELDS} -X --method -H --header --input -q --jq -t --template --hostname --cache -p"
    )
    endpoint = options.operand(0).removeprefix("https://api.github.com").strip("/").partition("?")[0]
    fields = [
        call.load([field.partition("=@")[2]]) if re.match(r"[\w\[\]]++=@", field) else field
        for field in options.values(_FIELDS)
    ]
    data = "\n".join(fields) + call.load(options.values("--input"))
    method = options.value("-X --method").upper() or ("POST" if data else "GET")
    parts = endpoint.split("/")
    is_spelled_out = parts[0] == "repos" and len(parts) > 2 and not parts[1].startswith(("{", ":"))
    where = _repository("github.com", "/".join(parts[1:3])) if is_spelled_out else []
    if "://" in endpoint:
        where = [url(endpoint)]
    is_query = endpoint == "graphql" and not re.search(r"\bmutation\b", data) and "query=" in data
    if method in ("GET", "HEAD") or is_query:
        with _at(call, where):
            call.emit(Activity.BROWSE if "://" in endpoint else Activity.READ, where if "://" in endpoint else ())
        _note_inbox(call)
        return call.shell.hole(Flow(urls=tuple(where)) if "contents" in parts else Flow())
    _api_change(call, method, endpoint, where, data)
    return call.shell.hole()


def _api_change(call: Call, method: str, endpoint: str, where: list[Target], data: str) -> None:
    parts = endpoint.split("/")
    below = set(parts[3:] if parts[0] == "repos" else parts)
    noun = next((part for part in reversed(parts) if part.isalpha()), "").removesuffix("s")
    verb = {"POST": "create", "DELETE": "delete"}.get(method, "update")
    traits = []
    if below & {"protection", "rulesets"}:
        activity, traits = Activity.CREDENTIALS, [Trait.WEAKENS] if method == "DELETE" else []
    elif method == "DELETE":
        activity, where, traits = Activity.DELETE, named(TargetType.RECORD, endpoint) + where, [Trait.LIVE]
    elif below & {"collaborators", "memberships", "invitations", "transfer"}:
        activity, where = Activity.SHARE, where + named(TargetType.NAME, parts[-1])
    elif below & {"keys", "secrets", "hooks"}:
        activity = Activity.CREDENTIALS
    elif below & {"merge", "merges"} or "mergePullRequest" in data:
        activity, verb, noun = Activity.MERGE, "merge", "pr"
    elif below & {"releases", "deployments"}:
        activity = Activity.RELEASE
    else:
        activity = Activity.UPLOAD if "gists" in below else Activity.POST
    call.emit(activity, where, *traits, data=data, words=[verb, noun])


COMMANDS = table({"gh glab": _forge})
