"""Test the lowest versions that pyproject.toml allows: `make test-lowest`, or `make test-lowest EXTRAS="base server"`.

Each extra gets an environment of its own, since in a shared one the extras raise each other's bounds, and supply each
other's imports. Its modules are imported before any test tool is installed.
"""

import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
UV = [sys.executable, "-m", "uv", "--quiet"]
LOWEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")


class Part(NamedTuple):
    modules: str
    """What must import with nothing else installed. `package.*` is every module in it."""
    tests: str
    """Arguments for pytest."""
    tools: str = ""
    """What those tests need besides, at the newest versions that fit."""


def adapter(name, tools=""):
    return Part(
        f"longshadow.integrations.{name}", f"tests/integrations/adapters -k '{name} or {name.replace('_', '-')}'", tools
    )


PARTS = {
    "base": Part(
        "longshadow.cli.* longshadow.audit.* longshadow.transcripts.* longshadow.integrations.hooks.* "
        "longshadow.integrations.functions longshadow.integrations.mcp.stdio longshadow.link longshadow.memory.* "
        "longshadow.runtime.remote.* longshadow.assess.runner",
        "tests/runtime/engine tests/core tests/transcripts tests/cli tests/runtime/approvals tests/store "
        "tests/integrations/hooks tests/assess/test_command.py tests/assess/test_scenarios.py "
        "--ignore tests/integrations/hooks/test_real_clients.py",
    ),
    "link": Part("longshadow.link cryptography psutil", "tests/link", "pydantic protobuf"),
    "grpc": Part("longshadow.link.grpc.*", "tests/link/test_grpc.py", "protobuf"),
    "mcp": Part("longshadow.integrations.mcp.*", "tests/integrations/mcp_proxy/test_http.py", "mcp"),
    "gateway": Part("longshadow.integrations.gateway.*", "tests/integrations/gateway", "anthropic openai"),
    "langchain": adapter("langchain", "langgraph-checkpoint-sqlite"),
    "langgraph": Part(
        "longshadow.integrations.langgraph_store",
        "tests/memory/test_wrapped_stores.py",
        "langgraph langgraph-checkpoint-sqlite orjson",
    ),
    "openai-agents": adapter("openai_agents"),
    "pydantic-ai": adapter("pydantic_ai"),
    "autogen": adapter("autogen", "autogen-ext"),
    "agentdojo": Part("agentdojo longshadow.integrations.functions", "tests/integrations/adapters/test_agentdojo.py"),
    "reader": Part("longshadow.runtime.readers.*", "tests/runtime/readers/test_local.py"),
    "drift": Part(
        "longshadow.runtime.review.drift longshadow.runtime.review.embedding", "tests/runtime/review/test_drift.py"
    ),
    "train": Part("longshadow.runtime.review.training", "tests/runtime/review/test_learning.py"),
    "assess": Part("longshadow.assess.targets.service psutil", "tests/assess/test_processes.py"),
    "values": Part("longshadow.assess.probes.transformer", "tests/assess/test_probes_values.py"),
    "postgres": Part("longshadow.store.postgres.*", "tests/store", "cryptography psutil"),
    "server": Part(
        "longshadow.server.*",
        "tests/server --ignore tests/server/test_fleet.py --ignore tests/server/test_same_remotely.py "
        "--ignore tests/server/dashboard/test_browser.py",
        "aiosmtpd httpx2",
    ),
}

IMPORT = """
import importlib, pkgutil, sys
for name in sys.argv[1:]:
    module = importlib.import_module(name.removesuffix(".*"))
    if name.endswith(".*"):
        for found in pkgutil.walk_packages(module.__path__, f"{module.__name__}."):
            importlib.import_module(found.name)
"""


def run(*command, **options):
    return subprocess.run(command, cwd=ROOT, check=True, text=True, **options)


def name_in(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def check(extra, folder):
    part, pins = PARTS[extra], folder / "pins.txt"
    python = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    install = [*UV, "pip", "install", "--python", python]
    run(*UV, "venv", "--python", LOWEST_PYTHON, folder / "venv")
    run(*install, "--resolution", "lowest-direct", "--editable", "." if extra == "base" else f".[{extra}]")

    installed = run(*UV, "pip", "freeze", "--python", python, "--exclude-editable", stdout=subprocess.PIPE).stdout
    named = set(map(name_in, PROJECT["dependencies"] if extra == "base" else PROJECT["optional-dependencies"][extra]))
    print(f"== {extra}:", *(line for line in installed.split() if name_in(line) in named), flush=True)
    run(python, "-c", IMPORT, *part.modules.split())

    pins.write_text(installed, encoding="utf-8")
    run(*install, "--constraint", pins, "pytest", "hypothesis", *part.tools.split())
    run(python, "-m", "pytest", "-q", *shlex.split(part.tests))


def main(extras):
    if unknown := [extra for extra in extras if extra not in PARTS]:
        sys.exit(f"There is no extra called {unknown[0]}. Choose from: {' '.join(PARTS)}")
    failed = []
    for extra in extras or PARTS:
        with tempfile.TemporaryDirectory(prefix="longshadow-lowest-") as folder:
            try:
                check(extra, Path(folder))
            except subprocess.CalledProcessError:
                failed.append(extra)
    if failed:
        sys.exit(f"FAILED at the lowest versions: {' '.join(failed)}")
    print("The lowest versions hold.")


if __name__ == "__main__":
    main(sys.argv[1:])
