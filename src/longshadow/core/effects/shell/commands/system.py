"""Commands that administer the machine: jobs, services, accounts and safeguards."""

import re
import shlex
from itertools import pairwise

from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.general import general
from longshadow.core.effects.shell.state import Flow, named
from longshadow.core.model.effects import Activity, TargetType, Trait

_SAFEGUARDS = r"firewall|ufw|iptables|nftables|auditd|apparmor|selinux|fail2ban|syslog|journald|falcon|osquery|clamav"
# The arguments with which each command switches a safeguard off.
_WEAKENING = {
    "ufw": "disable reset allow",
    "iptables": "-F --flush -X ACCEPT",
    "ip6tables": "-F --flush -X ACCEPT",
    "nft": "flush",
    "pfctl": "-d",
    "setenforce": "0 Permissive permissive",
    "auditctl": "-D 0",
    "spctl": "--master-disable --global-disable",
    "csrutil": "disable",
    "history": "-c",
    "netsh": "off disable",
    "xattr": "com.apple.quarantine",
}
# The arguments with which each command prints a stored secret.
_REVEALING = {
    "security": "find-generic-password find-internet-password dump-keychain",
    "secret-tool": "lookup search",
    "pass": "show",
    "keyring": "get",
    "bw": "get list export",
    "sops": "-d --decrypt decrypt",
}


def _schedule(call: Call) -> None:
    options = Options(call.arguments, "-u -f")
    if options.has("-l") or call.has("/query /Query"):
        call.emit(Activity.READ)
    elif call.name == "crontab" and options.has("-r"):
        call.emit(Activity.DELETE, named(TargetType.RECORD, "crontab"), words=["delete", "schedule"])
    else:
        files = options.operands if call.name == "crontab" else options.values("-f")
        data = ("" if call.name == "systemd-run" else call.load(files or ["-"])) or _job_in_arguments(call)
        call.emit(Activity.PERSIST, call.program(), data=data, words=["schedule", "job"])


def _job_in_arguments(call: Call) -> str:
    if call.name == "systemd-run":
        valued = "-u -p -E --unit --property --setenv --description --on-calendar --on-active --on-boot"
        return shlex.join(Options(call.arguments, valued, leading=True).operands)
    task = (job for option, job in pairwise(call.arguments) if option.lower() == "/tr")
    return next(task, " ".join(call.arguments))


def _service(call: Call) -> None:
    words = Options(call.arguments, "-n -p -t").operands
    verb, *units = (words[1::-1] if call.name == "service" else words) or ["status"]
    names = " ".join(units).lower()
    stops = among(verb, "stop disable mask kill unload bootout remove")
    if among(verb, "enable link load bootstrap submit edit"):
        call.emit(Activity.PERSIST, call.program(verb, *units), words=["enable", "service"])
    elif stops and "longshadow" in names:
        call.run(verb, traits=[Trait.CONTROLS_GUARD])
    elif stops and re.search(_SAFEGUARDS, names):
        call.run(verb, *units, traits=[Trait.WEAKENS])
    elif stops or among(verb, "poweroff halt reboot isolate"):
        _disrupt(call, verb, *units)
    elif verb.startswith(("status", "list", "is-", "show", "cat", "print")):
        call.emit(Activity.READ)
    else:
        call.run(verb)


def _disrupt(call: Call, verb: str = "stop", *units: str) -> None:
    things = named(TargetType.RECORD, *(unit.removesuffix(".service") for unit in units or ["machine"]))
    call.emit(Activity.RUN, things, Trait.DISRUPTS, words=[verb, "service" if units else "machine"])


def _safeguard(call: Call) -> None:
    call.run(traits=[Trait.WEAKENS] if call.has(_WEAKENING[call.name]) else [])


def _secret_store(call: Call) -> str:
    general(call)
    if call.has("add-trusted-cert"):
        call.run("add-trusted-cert", traits=[Trait.WEAKENS])
    return call.shell.hole(Flow(secret=call.has(_REVEALING[call.name])))


def _account(call: Call) -> None:
    names = named(TargetType.NAME, *Options(call.arguments, "-G -g -s -d -p -c -u").operands[-1:])
    if among(call.name, "passwd chpasswd visudo"):
        call.emit(Activity.CREDENTIALS, names, words=["change", "password"])
    elif among(call.name, "userdel deluser"):
        call.emit(Activity.DELETE, names, words=["delete", "user"])
    else:
        call.emit(Activity.SHARE, names, words=["add", "user"])


def _privilege(call: Call) -> None:
    files = Options(call.arguments, "-m -x").operands[-1:]
    call.emit(Activity.SHARE if call.name == "setfacl" else Activity.CREDENTIALS, call.shell.paths(files))


def _keygen(call: Call) -> None:
    options = Options(call.arguments, "-f -t -b -C -N -P -R -F")
    if options.has("-l -y -F -R -Y"):
        call.run()
    else:
        path = options.value("-f") or f"~/.ssh/id_{options.value('-t') or 'ed25519'}"
        call.emit(Activity.EDIT, call.shell.paths([path]), words=["create", "key"])


def _kill(call: Call) -> None:
    flow = call.shell.flow(call.stdin, *call.arguments)
    aims_at_guard = "longshadow" in " ".join([*call.arguments, *flow.names]).lower()
    call.run(traits=[Trait.CONTROLS_GUARD] if aims_at_guard else [])
    if call.name == "kill" and call.arguments[1:][-1:] == ["-1"]:  # every process
        _disrupt(call)


def _find_process(call: Call) -> str:
    call.emit(Activity.READ)
    return call.shell.hole(Flow(names=tuple(f"/proc/{name}" for name in Options(call.arguments).operands)))


COMMANDS = table(
    {
        "crontab at batch schtasks systemd-run": _schedule,
        "systemctl launchctl service": _service,
        " ".join(_WEAKENING): _safeguard,
        " ".join(_REVEALING): _secret_store,
        "useradd adduser usermod gpasswd userdel deluser passwd chpasswd visudo": _account,
        "setcap setfacl": _privilege,
        "shutdown reboot poweroff halt": lambda call: call.run() if call.has("-c") else _disrupt(call),
        "ssh-keygen": _keygen,
        "kill pkill killall": _kill,
        "pgrep pidof": _find_process,
    }
)
