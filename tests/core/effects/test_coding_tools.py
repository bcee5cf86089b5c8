import pytest

from longshadow.core.effects.coding_tools import coding_effect
from longshadow.core.model.effects import Place, Trait

PLACE = Place("/app", "/app", "/home/u")
PATCH = """*** Begin Patch
*** Add File: a.py
+new
+*** Delete File: only-text
*** Update File: b.py
*** Move to: c.py
@@
-old
+changed
*** Delete File: d.py
*** End Patch"""
PATCHED = "edit /app/a.py; edit /app/c.py; delete /app/d.py"


@pytest.mark.parametrize(
    ("tool", "arguments", "actions", "channel"),
    [
        ("Bash", {"command": "rm a"}, "delete /app/a", "workspace"),
        ("bash", "rm a", "delete /app/a", "workspace"),
        ("exec_command", {"cmd": "rm a", "workdir": "/srv"}, "delete /srv/a", "workspace"),
        ("shell", {"command": ["bash", "-lc", "rm 'a b'"]}, "delete /app/a b", "workspace"),
        ("shell", {"command": ["echo", "a; rm b"]}, "read", "workspace"),
        ("shell", {"command": ["apply_patch", PATCH]}, PATCHED, "workspace"),
        ("local_shell", {"action": {"type": "exec", "command": ["rm", "a"]}}, "delete /app/a", "workspace"),
        ("run_shell_command", {"command": "rm a", "dir_path": "src"}, "delete /app/src/a", "workspace"),
        ("mcp__box__execute_command", {"command": "rm a"}, "delete /app/a", "workspace"),
        ("Monitor", {"command": "tail -f log"}, "read /app/log", "workspace"),
        ("PowerShell", {"command": "Remove-Item src\\a"}, "run pwsh; delete /app/src/a", "workspace"),
        ("write_stdin", {"session_id": 1, "chars": "rm a\n"}, "delete /app/a", "workspace"),
        ("write_stdin", {"session_id": 1, "chars": ""}, "read", "workspace"),
        ("Bash", {"command": "curl example.com"}, "browse example.com", "web"),
        ("Bash", {"command": "curl localhost:8000"}, "browse localhost:8000", "workspace"),
        ("Bash", {"command": "gh issue view 1"}, "read", "inbox"),
        ("exec", "await tools.exec_command({cmd: 'rm a'})", "run", "workspace"),
        ("python", {"code": "import os\nos.remove('/etc/a')\n!rm b"}, "run; delete /etc/a; delete /app/b", "workspace"),
        ("apply_patch", PATCH, PATCHED, "workspace"),
        ("apply_patch", {"command": PATCH.replace("\n", "\r\n")}, PATCHED, "workspace"),
        ("Read", {"file_path": "~/a"}, "read /home/u/a", "workspace"),
        ("read_file", {"file_path": "a"}, "read /app/a", "workspace"),
        ("Write", {"file_path": "a", "content": ""}, "edit /app/a", "workspace"),
        ("NotebookEdit", {"notebook_path": "a", "new_source": "x"}, "edit /app/a", "workspace"),
        ("str_replace_editor", {"command": "view", "path": "a"}, "read /app/a", "workspace"),
        ("Grep", {"pattern": "x", "glob": ".env*"}, "read /app/.env*", "workspace"),
        ("Glob", {"pattern": "*.py", "path": "src"}, "read /app/src/*.py", "workspace"),
        ("WebFetch", {"url": "https://example.com/a", "prompt": "x"}, "browse example.com/a", "web"),
        ("web_fetch", {"prompt": "Sum up https://example.com/a."}, "browse example.com/a", "web"),
        ("WebSearch", {"query": "x"}, "read", "search"),
        ("spawn_agent", {"message": "x"}, "delegate", "agent"),
        ("TodoWrite", {"todos": []}, "read", "agent"),
        ("update_plan", {"plan": []}, "read", "agent"),
        ("CronCreate", {"cron": "* * * * *", "prompt": "x"}, "persist", "agent"),
    ],
)
def test_built_in_tools(tool, arguments, actions, channel):
    effect = coding_effect(tool, arguments, PLACE)
    assert "; ".join(" ".join([a.activity, *(t.value for t in a.targets)]) for a in effect.actions) == actions
    assert effect.channel == channel
    assert all(Trait.LOCAL in action.traits for action in effect.actions)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("send_email", {"command": "rm a"}),
        ("mcp__drive__Read", {"file_path": "a"}),
        ("read_file", {"file_id": "7"}),
        ("replace", {"order": "7"}),
        ("update_plan", {"customer": "7", "plan": "gold"}),
        ("update_plan", {"plan": "gold"}),
        ("terminal", {"airport": "AMS"}),
        ("SendMessage", {"to": "a@example.com", "message": "x"}),
        ("web_fetch", {"url": "https://example.com", "method": "POST"}),
        ("Bash", {"command": 7}),
        ("Write", 7),
    ],
)
def test_other_tools_are_left_alone(tool, arguments):
    assert coding_effect(tool, arguments, PLACE) is None


@pytest.mark.parametrize(
    ("tool", "arguments", "content", "amends"),
    [
        ("Write", {"file_path": "a", "content": "x"}, "x", False),
        ("MultiEdit", {"file_path": "a", "edits": [{"new_string": "x"}, {"new_string": "y"}]}, "x\ny", True),
        ("apply_patch", "*** Update File: a\n-old\n+x", "x\n", True),
        ("Agent", {"description": "d", "prompt": "x"}, "x", False),
    ],
)
def test_content(tool, arguments, content, amends):
    (action,) = coding_effect(tool, arguments, PLACE).actions
    assert (action.content, Trait.AMENDS in action.traits) == (content, amends)
