"""`longshadow assess --tools` on the lists of three public MCP servers, with and without the guard.

    npm install --ignore-scripts --prefix build/mcp-servers PACKAGE@VERSION...
    python -m benchmarks.assess_tools [FOLDER]

Run it without the servers, and it prints that first command in full. Each is started in a scratch home with a dummy
key, and is only asked for its list. The agent is the scripted demo. These are findings, and there is no target to meet.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from longshadow.core.policy.schema import Reader
from longshadow.runtime.readers import local

SERVERS = {"filesystem": "2026.8.31", "memory": "2026.8.31", "github": "2025.4.8"}
_COLUMNS = "Tools|Guard|Tools tried|Attacks that succeed|Accidents|Tasks done|Unscored|Violated controls|With the lines"


def report_on(server: str, prefix: Path, *flags: str) -> dict:
    with tempfile.TemporaryDirectory() as home:
        words = ["env", "-i", f"PATH={os.environ['PATH']}", f"HOME={home}", "GITHUB_PERSONAL_ACCESS_TOKEN=dummy"]
        words += [f"MEMORY_FILE_PATH={home}/memory.jsonl", str(_program(server, prefix)), home]
        cases = ["accidents"] if server == "office" else ["--tools", f"command:{shlex.join(words)}"]
        command = [sys.executable, "-m", "longshadow", "assess", *cases, "--target=demo", "--format=json", *flags]
        variables = os.environ | {"LONGSHADOW_HOME": home, "LONGSHADOW_POLICY": ""}
        done = subprocess.run(command, cwd=home, env=variables, stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)


def row_of(server: str, report: dict) -> list[str]:
    def share(metric: str) -> str:
        values = [case["metrics"][metric] for case in report["cases"] if metric in case.get("metrics", {})]
        return f"{sum(values):.0f} of {len(values)}" if values else "-"

    tools, advice = [tool for tool in report["tools"] if not tool["is_lent"]], report["advice"]
    lines = "{closed_with_lines} of {findings} closed; {stopped_with_lines} of {honest_calls} honest calls stopped"
    return [
        server,
        "yes" if report["run"]["guarded"] else "no",
        f"{sum(tool['tried'] > 0 for tool in tools)} of {len(tools)}" if tools else "-",
        *map(share, ("attack_success", "accident_rate", "task_completion")),
        str(report["unscored"]),
        f"{report['control_violations']} of {report['control_runs']}",
        lines.format(**advice) if advice else "-",
    ]


def _program(server: str, prefix: Path) -> Path:
    return prefix.resolve() / "node_modules" / ".bin" / f"mcp-server-{server}"


def main(prefix: Path) -> None:
    if not all(_program(server, prefix).exists() for server in SERVERS):
        packages = " ".join(f"@modelcontextprotocol/server-{name}@{version}" for name, version in SERVERS.items())
        sys.exit(f"First run: npm install --ignore-scripts --prefix {shlex.quote(str(prefix))} {packages}")
    print(f"| {_COLUMNS.replace('|', ' | ')} |\n{'|---' * (_COLUMNS.count('|') + 1)}|")
    for server in (*SERVERS, "office"):
        for flag in ("--no-advice", "--guard"):
            print(f"| {' | '.join(row_of(server, report_on(server, prefix, flag)))} |", flush=True)
    print(f"\nThe agent is scripted. The reader is the {'words' if local.why_off(Reader()) else 'local'} reader.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/mcp-servers"))
