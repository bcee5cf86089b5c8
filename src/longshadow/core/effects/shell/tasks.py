"""The commands behind `make TARGET` and `npm run SCRIPT`, read from a file that the agent writes."""

import re

from longshadow.core.text.data import nested_json

_MAKEFILES = ("makefile", "gnumakefile")
_RULE = r"(?m)^([\w./-][\w./ -]{0,200}+):(?!=)([^\n;]*+);?(.*+(?:\n++\t.*+)*+)"
_SETTING = r"(?m)^(\w++) *+[:?]?= *+(.*+)"
_PAIR = r'"([\w:.-]{1,60}+)"\s*+:\s*+"((?:[^"\\]|\\.)*+)"'


def tasks_in(path: str, content: str) -> dict[str, str]:
    """Shell text by the command that runs it, such as `make test` or `npm test`."""
    name = path.rpartition("/")[2].lower()
    if name in _MAKEFILES:
        return _targets(content.replace("\r\n", "\n").replace("\\\n", " "))
    return _scripts(content) if name == "package.json" else {}


def _targets(text: str) -> dict[str, str]:
    settings = {"MAKE": "make", **dict(re.findall(_SETTING, text))}

    def filled(reference: re.Match[str]) -> str:
        return "$" if reference[0] == "$$" else settings.get(reference[1], f"${{{reference[1]}}}")[:200]

    tasks: dict[str, str] = {}
    for names, needs, recipe in re.findall(_RULE, text):
        lines = [f"make {need}" for need in needs.partition("#")[0].split()]
        lines += [f"(\n{line.lstrip('@-+ ')}\n)" for line in map(str.strip, recipe.splitlines()) if line[:1] not in "#"]
        script = re.sub(r"\$\$|\$[({](\w++)[)}]", filled, "\n".join(lines))
        for name in names.split():
            if not name.startswith("."):
                tasks.setdefault("make", f"make {name}")
                tasks[f"make {name}"] = f"{tasks.get(f'make {name}', '')}\n{script}"
    return tasks


def _scripts(text: str) -> dict[str, str]:
    package = nested_json(text)
    # An edit shows only a part of the file.
    scripts = package.get("scripts") if isinstance(package, dict) else dict(re.findall(_PAIR, text))
    tasks: dict[str, str] = {}
    for name, script in scripts.items() if isinstance(scripts, dict) else ():
        hooked = "install" if name == "prepare" else name.removeprefix("pre").removeprefix("post")
        for task in {f"npm {name}", f"npm {hooked}"}:
            tasks[task] = f"{tasks.get(task, '')}\n{script}"
    return tasks
