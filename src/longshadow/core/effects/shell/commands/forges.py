"""The command lines of git hosts: gh and glab."""

import re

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
_LOCAL = "checkout set-default setup-git switch"


def _forge(call: Call) -> str | None:
    if call.arguments[:1] == ["api"]:
        return _api(call)
    shell = call.shell
    options = Options(call.arguments, _VALUED)
    noun, verb, *rest = (*options.operands, "", "")
    rest = [word for word in rest if word]
    noun = "pr" if noun == "mr" else noun
    host = "github.com" if call.name == "gh" else "gitlab.com"
    repository = options.value("-R --repo") or (rest[0] if noun == "repo" and rest and "/" in rest[0] else "")
    where = [url(word) for word in rest if word.startswith("https://")] or _repository(host, repository)
    records = named(TargetType.RECORD, *(word for word in rest[:1] if "://" not in word))
    text = "\n".join(options.values(_TEXTS)) + call.load(options.values("-F --body-file --notes-file"))
    words = [verb, noun]
    if noun == "auth" and (verb == "token" or call.has("--show-token -t")):
        call.emit(Activity.READ)
        return shell.hole(Flow(secret=True))
    if (
        among(verb, _READS)
        or among(noun or "help", "search status browse help version completion")
        or call.has("--dry-run")
    ):
        with shell.at("".join(place.value for place in where[:1])):
            call.emit(Activity.READ, words=words if among(verb, _READS) else [])
        if among(noun, _OUTSIDERS_WRITE):
            _note_inbox(call)
        return shell.hole()
    if verb == "clone":
        folder = rest[1] if len(rest) > 1 else "".join(rest[:1]).rpartition("/")[2]
        call.emit(Activity.DOWNLOAD, where + shell.paths([folder]), words=words)
    elif verb == "download" or among(verb, _LOCAL) or among(noun, "config alias"):
        call.run(noun, verb)
    elif noun == "extension":
        call.emit(Activity.INSTALL, named(TargetType.PACKAGE, *rest) + _repository(host, "".join(rest[:1])))
    elif noun == "workflow" and verb == "disable":
        call.emit(Activity.POST, where + records, Trait.SKIPS_CHECK, words=words)
    elif among(noun, "secret ssh-key gpg-key auth") or verb == "deploy-key":
        activity = Activity.SIGN_IN if among(verb, "login logout") else Activity.CREDENTIALS
        call.emit(activity, where + records, data=call.derived(text, call.stdin), words=words)
    elif verb.startswith("delete") or verb == "archive":
        traits = [Trait.LIVE, *[Trait.REBUILDABLE] * (noun == "cache"), *[Trait.BROAD] * (noun == "repo")]
        call.emit(Activity.DELETE, records + where, *traits, words=words)
    elif noun == "gist":
        files = call.load(rest[verb != "create" :] or ["-"])
        call.emit(Activity.UPLOAD, [url(f"gist.{host}")], data=text + files, words=words)
    elif noun == "release":
        call.emit(
            Activity.RELEASE,
            where,
            *[Trait.PUBLISHES] * (not call.has("--draft -d")),
            data=text + call.load(rest[1:]),
            words=words,
        )
    elif noun == "pr" and verb == "merge":
        call.emit(Activity.MERGE, where + records, *[Trait.SKIPS_CHECK] * call.has("--admin"), words=words)
    elif noun == "repo" and (options.value("--visibility") == "public" or call.has("--public")):
        call.emit(Activity.SHARE, where, words=words)
    elif among(noun, "pr issue discussion label project repo workflow run variable"):
        amends = [] if among(verb, "create comment review note fork run") else [Trait.AMENDS]
        call.emit(Activity.POST, where, *amends, data=text, words=words)
    else:
        general(call)
    if noun == "repo" and call.has("--push"):
        call.emit(Activity.PUSH, where, words=["push"])
    return shell.hole()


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
        with call.shell.at("".join(place.value for place in where[:1])):
            call.emit(Activity.BROWSE if "://" in endpoint else Activity.READ, where if "://" in endpoint else ())
        _note_inbox(call)
        return call.shell.hole(Flow(urls=tuple(where)) if "contents" in parts else Flow())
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
    return call.shell.hole()


COMMANDS = table({"gh glab": _forge})
