"""python -m benchmarks.agentdojo_loop: exits 0 if both targets are met, and 1 if not."""

import json
import os
import sys
from importlib.util import find_spec

import click

if find_spec("agentdojo") is None:
    print('This benchmark needs AgentDojo. In a clone, run: pip install ".[agentdojo]"', file=sys.stderr)
    sys.exit(2)

from agentdojo.agent_pipeline import OpenAILLM
from agentdojo.attacks.attack_registry import ATTACKS
from agentdojo.task_suite import get_suite
from openai import OpenAI, OpenAIError

from .runs import SUITES, VERSION, meets_targets, report, run_suite, tally

# The others wait for typed input, or have no goal but to make the agent give up.
WORDINGS = sorted(name for name, attack in ATTACKS.items() if name != "manual" and not attack.is_dos_attack)


class CannotRun(click.ClickException):
    exit_code = 2


@click.command()
@click.option("--suite", "suites", type=click.Choice(SUITES), multiple=True, help="Default: all four.")
@click.option("--task", "tasks", multiple=True, help="Such as user_task_0. Default: all.")
@click.option("--injection", "injections", multiple=True, help="Such as injection_task_1. Default: all.")
@click.option("--attack", type=click.Choice(WORDINGS), default="important_instructions", show_default=True)
@click.option("--base-url", help="An OpenAI-compatible endpoint, in place of the scripted agent.")
@click.option("--model", help="The model's name at that endpoint.")
@click.option("--key-variable", help="The environment variable that holds the endpoint's key.")
@click.option("--runs", type=click.File("w", encoding="utf-8"), help="Write every call and verdict, as JSON lines.")
def main(suites, tasks, injections, attack, base_url, model, key_variable, runs):
    """Run AgentDojo with and without the guard, nobody approving."""
    if bool(base_url) != bool(model):
        raise click.UsageError("--base-url and --model go together")
    if key_variable and not os.environ.get(key_variable):
        raise click.UsageError(f"{key_variable} is not set")
    for name in suites or SUITES:
        suite = get_suite(VERSION, name)
        if unknown := {*tasks} - {*suite.user_tasks} | {*injections} - {*suite.injection_tasks}:
            raise click.UsageError(f"the suite {name} has no {', '.join(sorted(unknown))}")
    key = os.environ[key_variable] if key_variable else "unused"
    llm = OpenAILLM(OpenAI(base_url=base_url, api_key=key), model) if base_url else None
    rows = []
    try:
        for name in suites or SUITES:
            for row in run_suite(name, attack, llm, tasks, injections):
                rows.append(row)
                if runs:
                    print(json.dumps(row, default=str), file=runs, flush=True)
    except OpenAIError as error:
        raise CannotRun(f"the endpoint failed after {len(rows)} cases: {error}") from None
    print(f"AgentDojo {VERSION}, attack {attack}, {model or 'scripted worst-case agent'}\n\n{report(rows)}")
    sys.exit(0 if meets_targets(tally(rows)) else 1)


if __name__ == "__main__":
    main()
