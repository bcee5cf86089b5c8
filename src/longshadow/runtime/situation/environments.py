"""Which cluster, account, workspace or database a command would hit, read from files and variables alone."""

import os
import re

from longshadow.core.effects.shell.state import is_secret_name
from longshadow.core.model.lookups import Sight
from longshadow.runtime.situation.git import top_of

_VARIABLES = {
    "aws": ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"),
    "gcloud": ("CLOUDSDK_CORE_PROJECT",),
    "terraform": ("TF_WORKSPACE",),
    "database": ("DATABASE_URL", "PGHOST", "DB_HOST", "MYSQL_HOST", "RAILS_ENV", "APP_ENV", "DJANGO_SETTINGS_MODULE"),
}
_LARGEST_FILE = 1024 * 1024


def in_use(folder: str, subjects: tuple[str, ...]) -> Sight:
    subject = subjects[0]
    if subject.startswith("$"):
        values = [os.environ.get(subject[1:]) or _from_dotenv(folder, subject[1:], only_addresses=True)]
        values = [value for value in values if "://" in value or not is_secret_name(subject)]
    else:
        names = _VARIABLES.get(subject, ())
        values = [
            os.environ.get(name) or (subject == "database" and _from_dotenv(folder, name)) or "" for name in names
        ]
        values = values if any(values) else [_configured(subject, folder)]
    return Sight(tuple(re.sub(r"(?<=//).*@|\?.*|password=\S*", "", value)[:300] for value in values if value))


def _configured(family: str, folder: str) -> str:
    if family == "kube":
        paths = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        return next(filter(None, (_setting(path, r"\"?current-context\"?:") for path in paths)), "")
    if family == "gcloud":
        home = os.environ.get("CLOUDSDK_CONFIG") or "~/.config/gcloud"
        name = os.environ.get("CLOUDSDK_ACTIVE_CONFIG_NAME") or _text(f"{home}/active_config").strip() or "default"
        return _setting(f"{home}/configurations/config_{name}", r"project *=")
    return _text(os.path.join(folder, ".terraform", "environment")).strip() if family == "terraform" else ""


def _from_dotenv(folder: str, name: str, *, only_addresses: bool = False) -> str:
    """A shell does not load this file, so a path in it says nothing of what `rm` would get."""
    found = (
        _setting(os.path.join(place, ".env"), rf"(?:export +)?{re.escape(name)} *=")
        for place in (folder, top_of(folder) or folder)
    )
    return next((value for value in found if value and ("://" in value or not only_addresses)), "")


def _setting(path: str, key: str) -> str:
    found = re.findall(rf"(?m)^[ \t]*{key}[ \t]*[\"']?([^\s\"',]*)", _text(path))
    return found[-1] if found else ""


def _text(path: str) -> str:
    if not os.path.isfile(path := os.path.expanduser(path)):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LARGEST_FILE)
