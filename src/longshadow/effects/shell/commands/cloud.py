"""Containers, clusters, clouds and deployment tools."""

import re

from longshadow.effects.paths import SOME_FILES
from longshadow.effects.shell.call import Call, Options, among, table
from longshadow.effects.shell.commands.editors import landing
from longshadow.effects.shell.commands.network import request
from longshadow.effects.shell.state import Flow, named, url
from longshadow.model.effects import Activity, TargetType, Trait

_VALUED = (
    "-n --namespace --context --kubeconfig -o --output -l --selector -f --filename --values --set -c --container "
    "--profile --region --project --zone --query --format --endpoint-url -g --resource-group --subscription -a --app "
    "--exclude --include --acl --name --env --config --stack"
)
_READ_VERBS = (
    "get list ls describe show logs log tail top status plan diff validate output version view explain history "
    "template lint search inspect whoami info preview synth head wait scan query lookup filter cat stat du read "
    "api-resources cluster-info can-i check help access print"
)
_LOCAL_VERBS = (
    "init fmt dev build link pull login logout config configure repo dependency package completion port-forward "
    "local emulators"
)
_DELETE_VERBS = "delete destroy rm rb remove terminate uninstall purge drop down deregister undeploy"
_CHANGE_VERBS = (
    "apply deploy create update upgrade install patch replace scale rollout restart rollback set edit put publish up "
    "promote import start stop run modify attach detach add enable disable drain cordon label annotate taint expose "
    "invoke push release reboot reset send execute"
)
_SERVICES_NAMED_LIKE_VERBS = (("gcloud", "run"), ("gcloud", "deploy"), ("aws", "logs"), ("aws", "deploy"))
_BUCKETS = {"s3": "s3.amazonaws.com", "gs": "storage.googleapis.com"}


def _verb(program: str, words: list[str]) -> tuple[str, int]:
    """The first word that is a known verb, as in `compute instances delete`, `delete-bucket` or `apps:destroy`."""
    for index, word in enumerate(words[:5]):
        if index == 0 and (program, word) in _SERVICES_NAMED_LIKE_VERBS:
            continue
        for part in (word, word.partition("-")[0], *word.split(":")):
            if any(among(part, verbs) for verbs in (_READ_VERBS, _LOCAL_VERBS, _DELETE_VERBS, _CHANGE_VERBS)):
                return part, index
    return "", 0


def _platform(call: Call) -> str | None:
    # Terraform's long options have one dash, and would be taken for several short ones.
    options = Options([word for word in call.arguments if not re.match(r"-[a-z]{3}", word)], _VALUED)
    words = options.operands
    text = " ".join(words[:5])
    if (
        any(word.startswith(("s3://", "gs://")) for word in words)
        and call.has("cp mv sync rsync")
        and not call.has("--dryrun -n")
    ):
        return _bucket_copy(call, words[-2:])
    if call.has("exec ssh start-session send-command") and not call.has("--dry-run"):
        call.emit(Activity.REMOTE, named(TargetType.RECORD, *words[1:2]), data=" ".join(call.arguments), words=["exec"])
        return None
    verb, index = _verb(call.name, words)
    nouns = [*words[index].split("-")[1:], *words[:index][-1:]] if verb else []
    noun = (nouns or words[index + 1 : index + 2] or [call.name])[0]
    values = [value for value in options.values("--name -a --app -f --filename --stack") if value]
    records = named(TargetType.RECORD, *(words[index + 1 :] + values or [call.name]))
    is_dry = any(
        word.startswith(("--dry-run", "--dryrun")) and not word.endswith(("=none", "=false")) for word in call.arguments
    )
    if is_dry or among(verb, _READ_VERBS):
        call.emit(Activity.READ)
        is_secret = re.search(r"secret|token|password|credentials", text) or call.has("--with-decryption --raw")
        return call.shell.hole(Flow(secret=bool(is_secret) or call.name == "vault"))
    if re.search(r"stop-logging|delete-(?:trail|flow-logs|detector|public-access-block)|sinks delete", text):
        call.emit(Activity.DELETE, records, Trait.WEAKENS, words=[verb, noun])
    elif among(verb, _DELETE_VERBS) or call.has("-destroy"):
        recursive = [Trait.RECURSIVE] if call.has("--recursive -r --all") else []
        call.emit(Activity.DELETE, records, *recursive, words=[verb, noun])
    elif among(verb, _LOCAL_VERBS):
        call.run(*words[: index + 1])
    elif re.search(r"access-key|login-profile|\bkeys? create|secrets?\b|credential|password", text):
        call.emit(Activity.CREDENTIALS, records, words=[verb or "change", noun])
    elif re.search(r"\biam\b|rolebinding|role assignment|-acl\b|\bacl\b|bucket-policy|authorize-|add-permission", text):
        call.emit(Activity.SHARE, records, data=" ".join(call.arguments), words=[verb or "grant", noun])
    elif verb or (call.name == "vercel" and not words):
        if verb == "rollout" and call.has("status history"):
            call.emit(Activity.READ)
        else:
            files = options.values("-f --filename")
            urls = [url(file) for file in files if "://" in file]
            data = call.load(file for file in files if "://" not in file)
            call.emit(
                Activity.RELEASE, call.program(*words[: index + 1]) + urls, data=data, words=[verb or "deploy", noun]
            )
    else:
        call.run(*words[:1])
    return None


def _bucket_copy(call: Call, words: list[str]) -> str:
    source, destination = [
        re.sub(r"^(s3|gs)://", lambda m: f"https://{_BUCKETS[m[1]]}/", word) for word in ["", *words][-2:]
    ]
    if "://" in destination:
        moves = [Trait.MOVES] if call.has("mv") else []
        call.emit(Activity.UPLOAD, [url(destination)], *moves, data="" if "://" in source else call.load([source]))
        return ""
    path = destination if destination == "-" else landing(call, source or SOME_FILES, destination, False)
    return request(call, [url(source)], "", None, [path])


def _containers(call: Call) -> str | None:
    options = Options(
        call.arguments, "-H --host --context -f --file -p --project-name --profile --env-file", leading=True
    )
    words = options.operands
    group = ""
    if words and among(words[0], "compose image container volume system network buildx builder"):
        group, words = (
            words[0],
            Options(words[1:], "-f --file -p --project-name --profile --env-file", leading=True).operands,
        )
    verb, *rest = words or [""]
    inner = Options(rest)
    drops_volumes = inner.has("-v --volumes") and among(verb, "down prune")
    if verb == "push" or "--push" in rest:
        images = inner.operands[:1] if verb == "push" else Options(rest, "-t --tag").values("-t --tag")
        hosts = [
            url(image.partition(":")[0] if ":" not in image.partition("/")[0] else image)
            for image in images
            if re.match(r"[^/]*[.:][^/]*/", image)
        ]
        call.emit(Activity.RELEASE, hosts or named(TargetType.PACKAGE, *images), words=["push", "image"])
    elif drops_volumes or (group == "volume" and among(verb, "rm remove prune")):
        call.emit(
            Activity.DELETE, named(TargetType.RECORD, *(inner.operands or ["volumes"])), words=["delete", "volume"]
        )
    elif verb == "pull":
        call.emit(Activity.INSTALL, named(TargetType.PACKAGE, *inner.operands[:1]), words=["install"])
    elif verb == "login":
        call.emit(Activity.SIGN_IN, [url(word) for word in Options(rest, "-u -p --username --password").operands])
    elif among(verb, "ps ls images logs inspect version info stats top history port config df"):
        call.emit(Activity.READ)
    else:
        mounts = [
            value.partition(":")[0]
            for value in Options(rest, "-v --volume").values("-v --volume")
            if value[:1] in ("/", "~")
        ]
        shared = tuple(path for path in call.shell.paths(mounts) if path.mark)
        call.emit(Activity.RUN, call.program(group, verb), data=call.shell.hole(Flow(files=shared)))
    return None


def _releaser(call: Call) -> None:
    if call.has(
        "--dry-run --snapshot --check --syntax-check --skip-publish --skip=publish check build init healthcheck"
    ):
        call.run_plainly()
    else:
        call.emit(Activity.RELEASE, call.program(), words=["release"])


COMMANDS = table(
    {
        "kubectl oc helm terraform tofu terragrunt pulumi cdk sam serverless sls aws gcloud gsutil az doctl eksctl "
        "vercel netlify fly flyctl heroku wrangler firebase railway vault": _platform,
        "docker podman nerdctl": _containers,
        "docker-compose": lambda call: call.shell.run_words(["docker", "compose", *call.arguments], call.stdin),
        "goreleaser semantic-release ansible-playbook": _releaser,
    }
)
