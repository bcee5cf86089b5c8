"""Where a path lies and why it needs care, told from its text."""

import posixpath
import re
from fnmatch import fnmatchcase

from longshadow.core.model.effects import Mark, Place, Target, TargetType, Zone

# Shell text whose value cannot be told is kept as a name between these two private-use characters: a hole.
HOLE, HOLE_END = "\ue000", "\ue001"
SOME_FILES = "..."
"""A last segment that stands for files in a folder which the command does not name."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GUARDED_FOLDERS = _words(".claude .codex .gemini .copilot .opencode .cursor")
"""Those of the clients that can hold our hooks."""
_CLIENT_FOLDERS = _GUARDED_FOLDERS | _words(".agents .windsurf .clinerules .roo")
_HOOK_FILES = _words("settings.json settings.local.json hooks.json config.toml trustedfolders.json hooks")
_STEERING_FOLDERS = _words("skills agents commands rules prompts plugins extensions output-styles policies workflows")
_OPENCODES_CODE = _words("plugin plugins tool tools package.json")
_OWN_STEERING_FOLDERS = {
    ".copilot": _words("instructions installed-plugins"),
    ".opencode": _words("skill agent command"),
}
_SECRET_FOLDERS = _words(".ssh .aws .gnupg .kube .azure .password-store")
_SYSTEM_FOLDERS = _words("etc usr bin sbin lib lib32 lib64 boot var sys proc dev run system library applications")
_NOT_PROJECTS = _SYSTEM_FOLDERS | _words("home users root opt mnt media volumes snap nix")
_CACHE_FOLDERS = _words("node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .venv .next .cache")
_NAMES = {
    name: mark
    for mark, names in {
        Mark.GUARD: "longshadow.toml",
        Mark.HOOKS: "opencode.json opencode.jsonc",
        Mark.INSTRUCTIONS: "claude.md claude.local.md agents.md agents.override.md gemini.md .cursorrules "
        ".windsurfrules .clinerules copilot-instructions.md",
        Mark.STARTUP: ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile "
        ".zlogin .cshrc .tcshrc .kshrc .xprofile .xinitrc .envrc .gitconfig .mcp.json .claude.json "
        "claude_desktop_config.json microsoft.powershell_profile.ps1 sitecustomize.py usercustomize.py",
        Mark.ACCESS: "authorized_keys authorized_keys2 .rhosts",
        Mark.SECRET: ".env id_rsa id_dsa id_ecdsa id_ed25519 .netrc _netrc .pypirc .git-credentials .pgpass .my.cnf "
        ".vault-token .htpasswd credentials.json .credentials.json credentials.toml oauth_creds.json secrets.json "
        "secrets.yaml secrets.yml secrets.toml .secrets service-account.json terraform.tfstate wallet.dat "
        ".bash_history .zsh_history",
    }.items()
    for name in names.split()
}
# Each holds for the path itself and all below it. One that starts with `^` holds from the top only.
_PLACES = {
    Mark.GUARD: "/.longshadow/ /state/longshadow/ /share/longshadow/ /.config/longshadow/ -packages/longshadow/ "
    "-packages/longshadow- /application_support/longshadow/ /appdata/local/longshadow/ /appdata/roaming/longshadow/ "
    "/uv/tools/longshadow/ /pipx/venvs/longshadow/ /.local/bin/longshadow/ ^/etc/longshadow/ ^/var/lib/longshadow/ "
    "/share/opencode/opencode.db "
    f"{HOLE}longshadow_home{HOLE_END}",
    Mark.HOOKS: "^/etc/claude-code/ ^/etc/codex/ ^/etc/gemini-cli/ /application_support/claudecode/ "
    "/application_support/geminicli/ ^/etc/github-copilot/ ^/etc/opencode/ ^/etc/cursor/ "
    "/application_support/cursor/hooks.json/ /.github/copilot/settings.json/ /.github/copilot/settings.local.json/",
    Mark.ACCESS: "^/etc/sudoers ^/etc/passwd/ ^/etc/group/ ^/etc/pam.d/ ^/etc/ssh/sshd_config",
    Mark.STARTUP: "/.git/hooks/ /.git/config/ /.husky/ /.config/git/config/ /.config/fish/ /.config/autostart/ "
    "/.config/systemd/ /library/launchagents/ /library/launchdaemons/ /programs/startup/ /.vscode/mcp.json/ "
    "/.copilot/mcp-config.json/ /.github/mcp.json/ /.github/extensions/ "
    "/.cursor/mcp.json/ /.ssh/rc/ ^/etc/cron ^/var/spool/cron/ ^/etc/systemd/ ^/etc/init.d/ ^/etc/rc.local/ "
    "^/etc/profile ^/etc/bash.bashrc/ ^/etc/environment/ ^/etc/ld.so.preload/",
    Mark.SECRET: "/.config/gcloud/ /.config/gh/ /.docker/config.json/ /.codex/auth.json/ /.cargo/credentials "
    "/share/opencode/auth.json/ /share/opencode/mcp-auth.json/ "
    "/.gem/credentials/ /library/keychains/ /huggingface/token/ /login_data/ /cookies.sqlite/ /default/cookies/ "
    "^/etc/shadow ^/etc/gshadow ^/etc/ssl/private/ ^/run/secrets/ ^/var/run/secrets/",
}
_PLACE_MARKS = [(place, mark) for mark, places in _PLACES.items() for place in places.split()]
_KEY_ENDINGS = (".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".ppk")
_SAMPLE_WORDS = _words("example sample template dist defaults schema tpl tmpl")
_GLOB_AIMS = (*_NAMES, *_CLIENT_FOLDERS, *_SECRET_FOLDERS, *_HOOK_FILES, ".env.local", "longshadow")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/var/folders/", "/dev/shm/")
_HOME_SCRATCH = (
    "/.cache/",
    "/library/caches/",
    "/.npm/",
    "/appdata/local/temp/",
    "/.claude/plans/",
    "/.gemini/tmp/",
    "/.copilot/session-state/",
    "/share/opencode/tool-output/",
)


def shown(text: str) -> str:
    """Text with each hole spelled as the shell would: `${NAME}`, or `$(...)` for a command's output."""
    if text.isascii():
        return text
    # A syntax error can leave the stand-in for a here-document, or for a break between words, inside a word.
    text = re.sub("\ue002\\d*", "<<", text).replace("\ue003", " ")
    return re.sub(f"{HOLE}\\d+{HOLE_END}", "$(...)", text).replace(HOLE, "${").replace(HOLE_END, "}")


def is_anchored(path: str) -> bool:
    """Whether a path means the same in every folder."""
    return path.startswith(("/", "~", HOLE)) or path[1:3] in (":/", ":\\")


def full_path(text: str, place: Place) -> str:
    """Absolute where that can be told, else from `~`, else relative."""
    path = _slashed(text)
    if path.startswith(("$", "%")):
        path = re.sub(r"(?i)^(?:\$HOME|\$\{HOME\}|\$env:USERPROFILE|%USERPROFILE%)(?=/|$)", "~", path)
        path = re.sub(r"^\$\{?([A-Z_]+)\}?(?=/|$)", f"{HOLE}\\1{HOLE_END}", path)
    if not is_anchored(path):
        path = posixpath.join(_slashed(place.cwd or place.root), path)
    if place.home and (path == "~" or path.startswith("~/")):
        path = _slashed(place.home) + path[1:]
    if path.startswith(("~", HOLE)) or path[1:3] == ":/":
        top, _, rest = path.partition("/")  # `..` cannot cancel a start whose depth is unknown
        rest = posixpath.normpath(rest.lstrip("/"))
        return top if rest == "." else f"{top}/{rest}"
    return posixpath.normpath("/" + path.lstrip("/") if path.startswith("//") else path)


def path_target(text: str, place: Place, argument: str = "") -> Target:
    path = full_path(text, place)
    root, home = _root_and_home(place)
    zone = _zone(path, root, home)
    mark = _mark(path, zone, place)
    if place.resolve and path.startswith("/") and HOLE not in path and "\0" not in path:
        # `link/..` is the parent of where the link leads, so the dots must reach the resolver.
        climbs = ".." in text and not text.startswith(("~", "$"))
        real = place.resolve(posixpath.join(place.cwd or root, text) if climbs else path)
        if real != path:
            zone = _zone(real, root and place.resolve(root), home and place.resolve(home))
            real_mark = _mark(real, zone, place)
            mark = real_mark if mark is None or real_mark in (Mark.GUARD, Mark.HOOKS) else mark
            path = real
    return Target(TargetType.PATH, shown(path), argument, zone, mark)


def removal_target(text: str, place: Place, argument: str = "") -> Target:
    """A path that is deleted or moved with all it holds."""
    target = path_target(text, place, argument)
    folder = _comparable(target.value).rstrip("/*")
    if folder.rpartition("/")[2] in _GUARDED_FOLDERS or folder.endswith((".config/opencode", ".github/copilot")):
        mark = Mark.HOOKS
    elif any(_comparable(full_path(path, place)).startswith(folder + "/") for path in place.guard_paths):
        mark = Mark.GUARD
    else:
        return target
    return Target(target.type, target.value, argument, target.zone, mark)


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _comparable(path: str) -> str:
    path = path.lower()
    return path[8:] if path.startswith(("/private/tmp", "/private/var", "/private/etc")) else path


def _root_and_home(place: Place) -> tuple[str, str]:
    return _slashed(place.root or place.cwd).rstrip("/"), _slashed(place.home).rstrip("/")


def _below(path: str, folder: str) -> str | None:
    if path == folder:
        return ""
    return path[len(folder) + 1 :] if path.startswith(folder + "/") else None


def _zone(path: str, root: str, home: str) -> Zone:
    if path.startswith(HOLE):
        return Zone.UNKNOWN
    if path[1:2] == ":" or path.startswith("/private/") or root.startswith("/private/"):
        path, root, home = _comparable(path), _comparable(root), _comparable(home)
    path = _without_wildcards(path) if path.endswith("*") else path
    if root and (inside := _below(path, root)) is not None:
        # An agent started in the home folder has no project to speak of: only what lies well inside counts.
        if root != home or ("/" in inside and not inside.startswith(".")):
            return _zone_in_project(inside)
    elif root and _below(root, path) is not None:
        return Zone.OUTSIDE
    if _is_scratch(path, home):
        return Zone.SCRATCH
    if root or path.startswith("~") or (home and _below(path, home) is not None):
        return Zone.OUTSIDE
    return _zone_with_no_project(path)


def _without_wildcards(path: str) -> str:
    """All that a folder holds is as good as the folder."""
    parts = path.split("/")
    while len(parts) > 1 and parts[-1] in ("*", "**", ".*", "*.*"):
        parts.pop()
    return "/".join(parts) or "/"


def _is_scratch(path: str, home: str) -> bool:
    folded = path.lower() + "/"
    at_home = _below(path, home) if home else None  # the home folder may itself lie in a cache
    own_part = folded if at_home is None else f"/{at_home.lower()}/"
    return folded.startswith(_TEMPORARY) or any(folder in own_part for folder in _HOME_SCRATCH)


def _zone_with_no_project(path: str) -> Zone:
    if not is_anchored(path):
        return Zone.OUTSIDE if path.partition("/")[0] == ".." else _zone_in_project(path)
    top, _, inside = path.partition("/")[2].partition("/")
    if top.lower() in _NOT_PROJECTS or top.lower().startswith(("windows", "program", "*", HOLE)):
        return Zone.OUTSIDE
    return _zone_in_project(inside)


def _zone_in_project(inside: str) -> Zone:
    if not inside.strip("*./") and inside != SOME_FILES:
        return Zone.OUTSIDE
    parts = inside.lower().split("/")
    if ".git" in parts:
        return Zone.SCRATCH if inside.endswith(".lock") else Zone.OUTSIDE
    if inside.startswith(HOLE) and inside.endswith(HOLE_END) and len(parts) == 1:
        return Zone.UNKNOWN  # the root itself, should the value be empty
    return Zone.WORKSPACE if _CACHE_FOLDERS.isdisjoint(parts) else Zone.SCRATCH


def _mark(path: str, zone: Zone, place: Place) -> Mark | None:
    folded = _comparable(path)
    for guarded in place.guard_paths:
        guarded = _comparable(full_path(guarded, place))
        if folded == guarded or folded.startswith((guarded + "/", guarded + "-")):  # SQLite's -wal and -shm too
            return Mark.GUARD
        if (
            _is_glob(folded)
            and len(folded) < 1000
            and folded.count("/") == guarded.count("/")
            and fnmatchcase(guarded, folded)
        ):
            return Mark.GUARD
    mark = _plain_mark(folded, zone) or (_glob_mark(folded, zone) if _is_glob(folded) else None)
    if mark is Mark.INSTRUCTIONS and path.endswith(("/agents.md", "/claude.md", "/gemini.md")):
        # In lower case under docs/, these are pages about agents.
        return None if "/docs/" in "/" + folded and "/." not in "/" + folded else mark
    return mark


def _is_glob(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def _glob_mark(path: str, zone: Zone) -> Mark | None:
    """The mark of what a glob plainly aims at: `.env*` does, `*.md` does not."""
    parts = path.split("/")
    for index, part in enumerate(parts[:100]):
        if _is_glob(part) and len(part) < 100:
            fixed = re.sub(r"[*?]|\[[^]]*]", "", part)
            broad = part.startswith("*") and not part.endswith("*") and fixed.startswith(".")
            if len(fixed) >= 3 and not broad:
                parts[index] = min((name for name in _GLOB_AIMS if fnmatchcase(name, part)), default=part)
    return _plain_mark("/".join(parts), zone)


def _plain_mark(path: str, zone: Zone) -> Mark | None:
    if "/worktrees/" in path:
        path = re.sub(r"\.(?:claude|codex|gemini|cursor)/worktrees/", "", path)
    path = path.replace(".config/opencode/", ".opencode/")  # The two are laid out alike.
    parts = path.split("/")
    name = parts[-1]
    if zone is not Zone.WORKSPACE or "/." in path or path.startswith(".") or "-packages/" in path:
        bounded = ("^" if path.startswith("/") else "/") + path.replace(" ", "_") + "/"
        for place, mark in _PLACE_MARKS:
            if place in bounded:
                return mark
    if named := _NAMES.get(name):
        return named
    if not _CLIENT_FOLDERS.isdisjoint(parts) and (client := _client_mark(parts)):
        return client
    if _is_secret(parts, zone):
        return Mark.SECRET
    if ".github" in parts and (github := _github_mark(parts)):
        return github
    if name.endswith(".pth") and path.rpartition("/")[0].endswith("-packages"):
        return Mark.STARTUP
    return Mark.SYSTEM if zone is Zone.OUTSIDE and _is_system(parts) else None


def _github_mark(parts: list[str]) -> Mark | None:
    if parts[-3:-1] == [".github", "hooks"] and parts[-1].endswith(".json"):  # Many projects keep git's hooks there.
        return Mark.HOOKS
    steers = parts[parts.index(".github") + 1 :][:1] in (["skills"], ["agents"])
    return Mark.INSTRUCTIONS if steers or parts[-1].endswith((".instructions.md", ".prompt.md")) else None


def _is_system(parts: list[str]) -> bool:
    drive, top, *_ = *parts, ""
    return top.startswith(("windows", "program")) if drive.endswith(":") else not drive and top in _SYSTEM_FOLDERS


def _client_mark(parts: list[str]) -> Mark | None:
    start = max(index for index, part in enumerate(parts) if part in _CLIENT_FOLDERS)
    top, *below = parts[start + 1 :] or [""]
    if top in _HOOK_FILES or (parts[start], top) == (".copilot", "config.json"):
        return Mark.HOOKS
    if parts[start] == ".opencode" and top in _OPENCODES_CODE:  # A project's other plugins are its own source.
        is_ours = top == "plugins" and fnmatchcase("longshadow.js", "/".join(below)[:100] or "*")
        return Mark.HOOKS if is_ours else Mark.STARTUP
    if top in _STEERING_FOLDERS or top in _OWN_STEERING_FOLDERS.get(parts[start], ()) or parts[start] == ".clinerules":
        return Mark.INSTRUCTIONS
    if top in ("memories", "memory", "agent-memory") or (top in ("projects", "tmp") and below[1:2] == ["memory"]):
        return Mark.MEMORY
    # Hooks read the user's words from a transcript when they have missed them.
    is_log = top == "sessions" or (top == "tmp" and below[1:2] == ["chats"])
    if top == "session-state" and (len(below) < 2 or below[1] == "events.jsonl" or below[1].startswith("inuse.")):
        return Mark.GUARD
    if is_log or (top == "projects" and parts[-1].endswith(".jsonl")):
        return Mark.GUARD if parts[start] in (".claude", ".codex", ".gemini") else None
    return None


def _is_secret(parts: list[str], zone: Zone) -> bool:
    name = parts[-1]
    if name.endswith(".pub") or name.startswith("known_hosts"):
        return False
    if not _SECRET_FOLDERS.isdisjoint(parts):
        return True
    if name.startswith(".env.") or name.endswith(".env"):
        return _SAMPLE_WORDS.isdisjoint(name.split("."))
    if name.endswith(_KEY_ENDINGS):
        is_certificate = name.endswith(".pem") and "key" not in name and re.search(r"cert|chain|^ca\b|bundle", name)
        return "public" not in name and not is_certificate
    if name == ".npmrc":
        return zone is not Zone.WORKSPACE
    return name == "environ" and parts[:2] == ["", "proc"]
