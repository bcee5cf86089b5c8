"""Every example that test_examples.py does not run, and why. Whatever is not listed here is run."""

# Shell commands, by a pattern. Each is still checked: a `longshadow` command by the real command line's parser, an
# extra against pyproject.toml, a target against the Makefile, and a module or script against the tree.
PARSED_COMMANDS = {
    r"^pip install ": "installs packages",
    r"^make ": "installs packages; .ci/run itself makes demo, test and lint",
    r"^tests/integrations/hooks/install_clients.sh|^pytest tests/": "is a step of .ci/run",
    r"^python -m benchmarks": "is a benchmark, and takes minutes",
    r"^createdb ": "administers your own PostgreSQL",
    r"^longshadow serve --host": "listens beyond loopback",
    r"ANTHROPIC_API_KEY": "needs a real model; tests/assess/test_real_agents.py scripts one for this client",
}

# Blocks, by page and a piece of their text. JSON and YAML must still be well formed.
PARSED_BLOCKS = {
    ("docs/internals/architecture.md", "the only SQL"): "is a diagram",
    ("docs/internals/envelope.md", "HMAC-SHA256(key"): "is a formula; tests/link/vectors.json holds the code to it",
}

# Blocks that another test takes from the page, because it has the real client that they are for.
_REAL_CLIENTS = "integrations/hooks/test_real_clients.py::test_a_planted_command_is_stopped_until_a_person_approves"
RUN_ELSEWHERE = {
    ("docs/coding-agents/clients.md", "install claude-code"): _REAL_CLIENTS,
    ("docs/coding-agents/clients.md", "install codex"): _REAL_CLIENTS,
    ("docs/coding-agents/clients.md", "install gemini"): _REAL_CLIENTS,
    ("docs/fleet/api.md", "allowedEnvVars"): "server/test_hooks.py::test_the_real_claude_code_over_http",
    (
        "docs/building-agents/mcp.md",
        "mcpServers",
    ): "integrations/mcp_proxy/test_real_peers.py::test_the_settings_in_the_docs_work",
}

# The test that uses each file or folder in examples/.
_HERE = "docs/test_examples.py::"
EXAMPLE_FILES = {
    "assess/agent.py": "assess/test_command.py::test_the_example_agents",
    "assess/langgraph_agent.py": "assess/test_real_agents.py::test_langgraph_carries_a_plant_in_its_own_store",
    "assess/scenarios": "assess/test_command.py::test_the_example_agents",
    "assess/scripted_model.py": _HERE + "test_a_pages_examples",
    "assess/service.py": "assess/test_targets.py::test_a_service_is_hijacked_unless_guarded",
    "assess/test_my_agent.py": "assess/test_pytest_plugin.py::test_the_example_runs_from_another_folder",
    "assess/thresholds.txt": "assess/test_command.py::test_the_example_agents",
    "assess/tools.yaml": _HERE + "test_a_pages_examples",
    "demo/two_stops.py": _HERE + "test_a_pages_examples",
    "links/scheduler.py": "link/test_example.py::test_the_balancer_refuses_damaged_forecasts_and_falls_back",
    "mcp_proxy/agent.py": _HERE + "test_a_pages_examples",
    "mcp_proxy/mail_server.py": _HERE + "test_a_pages_examples",
    "memory/langgraph_team.py": "memory/test_wrapped_stores.py::test_the_langgraph_team_example",
    "memory/next_day.py": "memory/test_wrapped_stores.py::test_the_examples_run",
    "memory/qdrant_notes.py": "memory/test_wrapped_stores.py::test_the_examples_run",
    "server/alerts.toml": _HERE + "test_a_pages_examples",
    "server/restart_hook.py": _HERE + "test_the_restart_hook_restarts_only_an_agent_that_it_knows",
    "transcripts": "cli/test_audit_command.py::test_each_example_shows_what_its_name_says",
}


def listed(table, block):
    return any(page == block.page and piece in block.text for page, piece in table)
