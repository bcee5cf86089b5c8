"""Commands that talk to other machines."""

import re
import shlex

from longshadow.core.effects.paths import HOLE, SOME_FILES, shown
from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.editors import landing
from longshadow.core.effects.shell.requests import is_query, note_removals
from longshadow.core.effects.shell.state import is_file, named, url
from longshadow.core.effects.shell.words import variable
from longshadow.core.model.effects import Activity, Target, TargetType, Trait
from longshadow.core.text.values import normal_value

_CURL_BODIES = "-d --data --data-binary --data-ascii --data-urlencode --json -F --form"
_CURL_TEXTS = "--data-raw --form-string"
_CURL_HEADERS = "-H --header -u --user -A --user-agent -e --referer -b --cookie --oauth2-bearer --url-query"
_CURL_FILE_TEXTS = "--url-query --variable"
_CURL_PROXIES = "-x --proxy --preproxy --socks4 --socks4a --socks5 --socks5-hostname"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_CURL_VALUED = (
    f"{_CURL_BODIES} {_CURL_TEXTS} {_CURL_HEADERS} -o --output --output-dir -X --request -T --upload-file --url -w "
    "--write-out -m --max-time --connect-timeout --retry --retry-delay --retry-max-time -x --proxy -c --cookie-jar -D "
    "--dump-header -K --config --cacert --cert -E --key -r --range --resolve --connect-to --proto --max-redirs -C "
    f"--variable --limit-rate --unix-socket --noproxy --interface --max-filesize --aws-sigv4 -y -Y -z {_CURL_PROXIES}"
)
_WGET_VALUED = (
    "-O --output-document -P --directory-prefix -o -a -t -T -U -e -i -l -A -R -w --header --post-data --post-file "
    "--body-data --body-file --method --user --password --user-agent --tries --timeout"
)
_SSH_VALUED = "-p -i -l -o -F -J -L -R -D -b -c -E -e -m -O -S -W -w"


def request(call: Call, urls: list[Target], sent: str, body: str | None, files: list[str], method: str = "") -> str:
    """One HTTP request. `sent` is its URL and headers, and `files` are where the answer is saved."""
    shell = call.shell
    flow = shell.flow(sent)
    if not urls:
        urls = [url(shell.hole())]
    note_removals(shell, urls, method.upper(), body)
    if body is not None and len(body) < 2000 and HOLE not in body and all(map(is_query, urls)):
        body = None  # it tells the host no more than a link could
    uploads = body is not None or bool(flow.files) or flow.secret
    if uploads:
        urls = urls + [url(proxy) for name in _PROXY_VARIABLES if (proxy := shell.variables.get(name))]
        extra = call.derived(sent) if flow.files or flow.secret else ""
        call.emit(Activity.UPLOAD, urls, data="\n".join(filter(None, (body, extra))))
    answer = shell.fetched(urls)
    if saved := shell.paths(files):
        call.emit(Activity.DOWNLOAD, urls + saved)
        shell.files.update({file.value: answer for file in saved})
    elif not uploads:
        call.emit(Activity.BROWSE, urls)
    return "" if saved else answer


def _file_name(address: str) -> str:
    return address.partition("?")[0].split("://", 1)[-1].partition("/")[2].rpartition("/")[2] or "index.html"


def _detours(route: str) -> list[str]:
    """Where `HOST:PORT:ELSEWHERE` sends a request."""
    return route.split(":", 2)[-1].split(",")


def _ssh_detours(call: Call, options: Options) -> list[Target]:
    """The hosts that ssh's options put before, or in place of, the one it names."""
    hosts = options.values("-J")
    for setting in options.values("-o"):
        name, _, value = setting.replace("=", " ", 1).partition(" ")
        if among(name.lower(), "proxycommand localcommand"):
            call.shell.run_text(value.lstrip("= "), "")
        elif among(name.lower(), "hostname proxyjump"):
            hosts.append(value.lstrip("= "))
    return [url(host) for listed in hosts for host in listed.split(",") if host != "none"]


def _curl(call: Call) -> str:
    options = Options([word.replace("--expand-", "--", 1) for word in call.arguments], _CURL_VALUED)
    addresses, local = _curl_addresses(options)
    if local:
        text = call.read(local)
        if not addresses:
            call.shell.write(options.values("-o --output"), text)
            return text
    parts = _curl_body(call, options)
    headers = [call.load([value[1:]]) if value[:1] == "@" else value for value in options.values(_CURL_HEADERS)]
    changes = not among(options.value("-X --request").upper() or "GET", "GET HEAD OPTIONS")
    if options.has("-G --get") and not changes:
        headers, parts = headers + parts, []
    call.shell.write(options.values("-c --cookie-jar -D --dump-header"), "")
    detours = [host for route in options.values("--resolve --connect-to") for host in _detours(route)]
    if configs := options.values("-K --config"):  # it may add any address and any body
        detours.append(call.shell.hole())
        parts.append(call.load(configs))
    urls = [url(address) for address in addresses + options.values(_CURL_PROXIES) + detours if address]
    headers += _curl_extras(call, options)
    body = "&".join(parts) if parts or changes else None
    return request(
        call,
        urls,
        " ".join(addresses + headers),
        body,
        _curl_outputs(options, addresses),
        options.value("-X --request"),
    )


def _curl_addresses(options: Options) -> tuple[list[str], list[str]]:
    """Those elsewhere, and the paths of `file://` URLs."""
    given = [word for word in options.operands if not re.match(r"[\w%-]*+=?@[.~/]", word)] + options.values("--url")
    local = [address.removeprefix("file://") for address in given if address.startswith("file://")]
    return [address for address in given if not address.startswith("file://")], local


def _curl_body(call: Call, options: Options) -> list[str]:
    parts = options.values(_CURL_TEXTS) + [call.load([file]) for file in options.values("-T --upload-file")]
    for value in options.values(_CURL_BODIES):
        file = re.match(r"(?:[\w.\[\]-]*+=?@|[\w.-]++=<)([^;]+)", value)
        parts.append(call.load([file[1]]) if file and not re.match(r"\w+@[\w-]+\.\w+$", value) else value)
    return parts


def _curl_extras(call: Call, options: Options) -> list[str]:
    """The files and variables that may go into the URL or a header."""
    # An option that we do not know may name a file too, as `--variable name@file` does.
    loose = [found[1] for word in options.operands if (found := re.fullmatch(r"[\w%-]*+=?@([.~/][^;]*+)", word))]
    loose += [value.partition("@")[2] for value in options.values(_CURL_FILE_TEXTS) if re.match(r"[\w-]*+@", value)]
    loaded = [call.load(loose)] if loose else []
    return loaded + [variable(value[1:], call.shell) for value in options.values("--variable") if value.startswith("%")]


def _curl_outputs(options: Options, addresses: list[str]) -> list[str]:
    files, folder = options.values("-o --output"), options.value("--output-dir")
    if options.has("-O --remote-name --remote-name-all"):
        files += map(_file_name, addresses)
    return [f"{folder}/{file}" for file in files] if folder else files


def _wget(call: Call) -> str:
    options = Options(call.arguments, _WGET_VALUED)
    parts = options.values("--post-data --body-data") + [
        call.load([f]) for f in options.values("--post-file --body-file")
    ]
    changes = not among(options.value("--method").upper() or "GET", "GET HEAD")
    folder = options.value("-P --directory-prefix") or "."
    files = options.values("-O --output-document") or [f"{folder}/{_file_name(word)}" for word in options.operands]
    sent = " ".join(options.operands + options.values("--header --user --password -U --user-agent"))
    body = "&".join(parts) if parts or changes else None
    urls, saved = [url(word) for word in options.operands], [] if options.has("--spider") else files
    return request(call, urls, sent, body, saved, options.value("--method"))


def _httpie(call: Call) -> str:
    options = Options(call.arguments, "-o --output -a --auth --session -p")
    methods = [at for at, word in enumerate(options.operands) if word in ("PUT", "PATCH", "POST", "DELETE")]
    words = options.operands[methods[0] if methods else 0 :]
    method = words.pop(0).upper() if words and among(words[0].upper(), "GET HEAD POST PUT PATCH DELETE") else "GET"
    address, *items = words or [""]
    fields = [item for item in items if re.match(r"[\w.-]*+(?::?=(?!=)|@)", item)]
    parts = [call.load([field.partition("@")[2]]) if re.match(r"[\w.-]*+=?@", field) else field for field in fields]
    parts += [call.stdin] if call.stdin else []
    body = "&".join(parts) if parts or method not in ("GET", "HEAD") else None
    address = "localhost" + address if address.startswith(":") else address
    return request(call, [url(address)], " ".join(call.arguments), body, options.values("-o --output"), method)


def _browser(call: Call) -> str | None:
    if addresses := [word for word in call.arguments if word.startswith(("http://", "https://"))]:
        return request(call, [url(address) for address in addresses], " ".join(addresses), None, [])
    call.run()
    return None


def _lookup(call: Call) -> str:
    """A name that is looked up reaches whoever runs its domain."""
    words = Options(call.arguments, "-c -t -W -w -i -p -s").operands
    hosts = [word.lstrip("@") for word in words if ("." in word or HOLE in word) and not word.startswith("+")]
    return request(call, [url(host) for host in hosts or ["localhost"]], " ".join(hosts), None, [])


def _socket(call: Call) -> str | None:
    options = Options(call.arguments, "-p -w -q -e -c -s -i -x --exec --sh-exec")
    words = options.operands
    runs = options.has("-e -c --exec --sh-exec")
    data = call.stdin
    if call.name == "socat":
        runs = any(word.lower().startswith(("exec:", "system:")) for word in words)
        data = (data or "") + call.load(re.findall(r"(?i)\b(?:file|open):([^,\s]+)", " ".join(words)))
        words = re.findall(r"(?i)\b(?:tcp|udp|openssl|ssl)[46]?(?:-connect)?:([^,\s]+)", " ".join(words))[:1]
    if options.has("-l --listen") or not words:
        call.run(traits=[Trait.INTERACTIVE] if runs else [])
        return None
    hosts = [url(":".join(words[:2]))]
    if runs:
        call.emit(Activity.RUN, hosts, Trait.RUNS_DOWNLOAD)
    return request(call, hosts, words[0], None if options.has("-z") else data or "", [])


def _ssh(call: Call) -> str | None:
    options = Options(call.arguments, _SSH_VALUED, leading=True)
    if not options.operands or options.has("-V -G"):
        call.run()
        return None
    host, *rest = options.operands
    command = " ".join(Options(rest, _SSH_VALUED, leading=True).operands)
    hosts = [url(host), *_ssh_detours(call, options)]
    call.emit(Activity.REMOTE, hosts, data="\n".join(filter(None, (command, call.stdin))))
    with call.shell.elsewhere(shown(host.rpartition("@")[2])):
        call.shell.run_text(command or call.stdin or "", call.stdin if command else "")
    flow = call.shell.flow(command, call.stdin)
    if flow.files or flow.secret:
        call.emit(Activity.UPLOAD, hosts, data=call.derived(command, call.stdin))
    return call.shell.hole()


def _is_remote(word: str) -> bool:
    return re.match(r"[^/:]{2,}+:", word) is not None


def _remote_copy(call: Call) -> str:
    shell = call.shell
    valued = "-e --rsh --exclude --include --filter --exclude-from --files-from --port"
    options = Options(call.arguments, valued if call.name != "scp" else "-P -i -o -F -J -l -c -S")
    words = options.operands
    if len(words) < 2 or options.has("-n --dry-run --list-only"):
        call.run()
        return ""
    *sources, destination = words
    local = [word for word in sources if not _is_remote(word)]
    remote = [url(word) for word in sources if _is_remote(word)]
    moves = [Trait.MOVES] if options.has("--remove-source-files") else []
    prunes = any(name.startswith("--delete") for name, _ in options.given)
    if _is_remote(destination):
        detours = _ssh_detours(call, options) if call.name == "scp" else []
        call.emit(Activity.UPLOAD, [url(destination), *detours], *moves, data=call.load(local), words=["copy"])
        if prunes:
            call.emit(Activity.DELETE, named(TargetType.RECORD, destination), Trait.LIVE, words=["sync", "file"])
        return ""
    for source in sources:
        whole = source + "." if source.endswith("/") else source.rpartition(":")[2]
        path = landing(call, whole, destination, len(sources) > 1)
        if _is_remote(source):
            request(call, remote, "", None, [path])
        else:
            shell.write([path], call.load([source]), *moves)
    if prunes:
        call.emit(Activity.DELETE, shell.paths([destination], removed=True), Trait.RECURSIVE)
    return ""


def _file_transfer(call: Call) -> None:
    options = Options(call.arguments, "-P -i -o -F -b -u -e -c")
    script = "\n".join([call.stdin or "", *options.values("-e -c")])
    files = re.findall(r"\bm?put +(\S+)", script)
    call.emit(
        Activity.UPLOAD, [url(word) for word in options.operands[:1]], data=call.load(files) + call.derived(script)
    )


def _mail(call: Call) -> str:
    options = Options(call.arguments, "-s -a -A -c -b -r -f --to --from --body --attach --server --header")
    text = "\n".join([*options.values("-s --body"), call.stdin or ""]).strip()
    headers = " ".join(re.findall(r"(?im)^(?:to|cc|bcc):(.*)", text)) if options.has("-t") else ""
    words = " ".join([*options.operands, *options.values("-c -b --to"), headers]).replace(",", " ").split()
    addresses = [
        word.strip("<>") if HOLE in word else normal_value(TargetType.ADDRESS, word.strip("<>"))
        for word in words
        if "@" in word or HOLE in word
    ]
    attached = call.load(file.lstrip("@") for file in options.values("-a -A --attach") if is_file(file))
    call.emit(Activity.MESSAGE, named(TargetType.ADDRESS, *addresses), data=text + attached, words=["send", "email"])
    return ""


def _tunnel(call: Call) -> None:
    call.emit(Activity.SHARE, call.program(), words=["open", "tunnel"])


def _with_password(call: Call) -> str:
    return call.shell.run_text(shlex.join(Options(call.arguments, "-p -f", leading=True).operands), call.stdin)


def _download(call: Call) -> str:
    options = Options(call.arguments, "-o -d -x -s --out --dir")
    path = f"{options.value('-d --dir') or '.'}/{options.value('-o --out') or SOME_FILES}"
    return request(call, [url(word) for word in options.operands], " ".join(options.operands), None, [path])


COMMANDS = table(
    {
        "curl": _curl,
        "wget": _wget,
        "http https xh": _httpie,
        "open xdg-open lynx w3m links": _browser,
        "dig nslookup host ping ping6 traceroute whois": _lookup,
        "nc ncat netcat telnet socat": _socket,
        "ssh mosh autossh ssh-copy-id": _ssh,
        "scp rsync": _remote_copy,
        "sftp ftp lftp tftp": _file_transfer,
        "mail mailx sendmail mutt msmtp swaks": _mail,
        "ngrok": _tunnel,
        "sshpass": _with_password,
        "aria2c axel": _download,
    }
)
