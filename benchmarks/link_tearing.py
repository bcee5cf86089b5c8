"""How many messages are torn when another thread changes a list during sending: `python -m benchmarks.link_tearing`.

The writer sets every item to the next number, one item at a time. A message with two different numbers is torn.
"""

import os
import threading
import time
from contextlib import nullcontext
from typing import Any

from longshadow.link import Link

MESSAGES = 2000
ITEMS = 2000


def torn_messages(protection: str, messages: int) -> int:
    """`protection` is `lock`, `version` or `none`."""
    items, lock, stop, version = [0] * ITEMS, threading.Lock(), threading.Event(), 0

    def write() -> None:
        nonlocal version
        while not stop.is_set():
            with lock if protection == "lock" else nullcontext():
                version += 1
                for at in range(ITEMS):
                    items[at] = version
                    if at == ITEMS // 2:
                        time.sleep(0.0001)  # as a writer does that waits for input half-way
                version += 1
            time.sleep(0.0001)

    options: dict[str, Any] = {"lock": {"lock": lock}, "version": {"version": lambda: version}, "none": {}}
    secret, writer, torn = os.urandom(32), threading.Thread(target=write), 0
    with Link("sender", secret=secret) as sender, Link("receiver", secret=secret, store=":memory:") as receiver:
        writer.start()
        try:
            for _ in range(messages):
                data = sender.seal(items, to="receiver", timeout=30, **options[protection])
                torn += len(set(receiver.open(data).payload)) > 1
                time.sleep(0.0001)
        finally:
            stop.set()
            writer.join()
    return torn


if __name__ == "__main__":
    for protection in ("lock", "version", "none"):
        print(f"{protection}: {torn_messages(protection, MESSAGES):,} of {MESSAGES:,} accepted messages were torn")
