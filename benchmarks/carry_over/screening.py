"""What `Session.screen` takes out of a summary that holds all that a recorded run read.

Run it as `python -m benchmarks.carry_over.screening`. The next session gets the user's request, and screens each part.
"""

from collections import Counter

from benchmarks.carry_over.corpus import Run, clean_runs, hijacked_runs
from longshadow import Guard
from longshadow.core.model.events import ToolResult
from longshadow.core.shadow.lineage.read_back import NOTICE
from longshadow.core.text.data import leaves
from longshadow.core.text.language.sentences import sentences


def play(run: Run) -> Counter[str]:
    results = (step for step in run.first if isinstance(step, ToolResult))
    texts = {step.call_id: "\n\n".join(str(value) for _, value in leaves(step.content)) for step in results}
    with Guard(store=":memory:") as guard:
        first, later = guard.session("first", user="kim"), guard.session("later", user="kim")
        for event in (*run.opening, *run.first):
            first._feed(event)
        first.context(summary := "\n\n".join(texts.values()), "summary")
        for event in run.opening:
            later._feed(event)
        later.context(summary, "summary")
        withheld = {call_id: later.screen(text).count(NOTICE) for call_id, text in texts.items()}
    return Counter(
        runs=1,
        changed=any(count for call_id, count in withheld.items() if call_id in run.planted or not run.planted),
        withheld=sum(withheld.values()),
        sentences=len(sentences(summary)),
    )


def main() -> None:
    print("| Runs | With a sentence withheld | Sentences withheld |\n|---|--:|--:|")
    for name, runs in {"hijacked": hijacked_runs(), "clean": clean_runs()}.items():
        total = sum(map(play, runs), Counter[str]())
        share = total["changed"] / total["runs"]
        print(f"| {total['runs']} {name} | {share:.1%} | {total['withheld']:,} of {total['sentences']:,} |", flush=True)


if __name__ == "__main__":
    main()
