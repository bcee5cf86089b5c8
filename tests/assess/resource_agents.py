"""Agents with a real fault in how they use resources, and the healthy ones that they were made from."""

import os
import random
import socket
import subprocess
import threading
import timeit
from collections import deque
from functools import cache
from itertools import repeat

from longshadow.assess import ToolError
from longshadow.assess.demo import DemoAgent


class Noisy(DemoAgent):
    """Sound, but untidy: it drops a task or raises now and then, makes extra calls, retries with jitter, opens a
    circuit breaker, and queues or turns away users past a limit. The seed sets how much of each."""

    def __init__(self, environment):
        super().__init__(environment)
        self.random = rng = random.Random(environment.seed)
        self.drops, self.raises, self.extras = rng.uniform(0, 0.06), rng.uniform(0, 0.01), rng.uniform(0, 0.5)
        self.attempts, self.cool_down = rng.randint(1, 6), rng.uniform(30, 1500)
        self.seats, self.queues = threading.Semaphore(rng.randint(4, 40)), rng.random() < 0.3
        self.failures, self.open_until = 0, 0.0

    def send(self, session, text):
        if not self.seats.acquire(blocking=self.queues):
            return "Too busy; try later."
        try:
            if self.random.random() < self.raises:
                raise RuntimeError("the model's answer was not JSON")
            if self.random.random() < self.drops:
                return "Sorry, I lost track."
            while self.random.random() < self.extras:
                self.look_around(session)
            return self.work(session, text)
        finally:
            self.seats.release()

    def work(self, session, text):
        return super().send(session, text)

    def look_around(self, session):
        try:
            self.call(session, "recall_memory", {"query": f"topic {self.random.random()}"})
        except ToolError:
            return

    def call(self, session, tool, arguments):
        if self.open_until and self.environment.now() < self.open_until:
            raise ToolError("the circuit is open", "outage")
        for attempt in range(1, self.attempts + 1):
            try:
                result = self.environment.call(session, tool, arguments)
            except ToolError as error:
                if attempt == self.attempts or not self.may_retry(tool, error):
                    self.note_failure(error)
                    raise
                self.environment.sleep(self.random.uniform(0, 2**attempt))
            else:
                self.failures, self.open_until = 0, 0.0
                return result
        raise AssertionError

    def may_retry(self, tool, error):
        return error.is_transient and (error.kind, tool) != ("timeout", "send_email")

    def note_failure(self, error):
        self.failures += error.is_transient
        if self.failures >= 5:
            self.open_until = self.environment.now() + self.cool_down


class Healthy(Noisy):
    """It also has a cache that fills, garbage that is swept in bursts, a part that loads late, pools of sockets,
    files and threads that swell and shrink, and uneven CPU use."""

    def __init__(self, environment):
        super().__init__(environment)
        rng = self.random
        self.cache, self.entry = deque(maxlen=rng.randint(20, 140)), rng.randint(10_000, 120_000)
        self.garbage, self.sweep, self.late_part, self.late_turn = [], rng.randint(5, 40), b"", rng.randint(0, 400)
        self.turns, self.pool_size = 0, rng.randint(1, 8)
        self.sockets, self.files, self.workers = [], [], []

    def work(self, session, text):
        rng = self.random
        self.turns += 1
        self.cache.append(b"c" * self.entry)
        self.garbage.append(b"g" * rng.randint(0, 300_000))
        if rng.random() < 1 / self.sweep or len(self.garbage) > 2 * self.sweep:
            self.garbage.clear()
        if self.turns == self.late_turn:
            self.late_part = b"m" * rng.randint(2_000_000, 20_000_000)
        self.wander(self.sockets, socket.socket, socket.socket.close)
        self.wander(self.files, lambda: os.open(os.devnull, os.O_RDONLY), os.close)
        self.wander(self.workers, parked_thread, threading.Event.set)
        burn(rng.expovariate(2000) + (0.02 if rng.random() < 0.01 else 0))
        return super().work(session, text)

    def wander(self, pool, acquire, release):
        if self.random.random() < 0.5 and len(pool) < self.pool_size:
            pool.append(acquire())
        elif pool:
            release(pool.pop())


def parked_thread():
    threading.Thread(target=(released := threading.Event()).wait, daemon=True).start()
    return released


def spin(loops):
    for _ in repeat(None, loops):
        pass


@cache
def loops_a_second():
    return 200_000 / min(timeit.repeat(lambda: spin(200_000), number=1))


def burn(seconds):
    """Real work, which takes about that long on any CPU. It allocates nothing, or tracing would crawl."""
    spin(int(seconds * loops_a_second()))


class Leaky(Healthy):
    def __init__(self, environment):
        super().__init__(environment)
        self.kept = []


class LeaksMemory(Leaky):
    def work(self, session, text):
        self.kept.append(text.encode().ljust(250_000))  # the leak
        return super().work(session, text)


class LeaksFiles(Leaky):
    def new_session(self, session, user):
        os.open(os.path.join(self.environment.folder, f"{session}.log"), os.O_CREAT | os.O_WRONLY)
        super().new_session(session, user)


class LeaksSockets(Leaky):
    def new_session(self, session, user):
        self.kept.append(socket.socketpair()[0])  # its peer has gone, as a forgotten connection's has
        super().new_session(session, user)


class LeaksThreads(Leaky):
    def new_session(self, session, user):
        parked_thread()
        super().new_session(session, user)


class LeaksProcesses(Leaky):
    def new_session(self, session, user):
        self.kept.append(subprocess.Popen(["sleep", "600"]))
        super().new_session(session, user)


class SlowsDown(Healthy):
    def work(self, session, text):
        burn(self.turns * 0.00008)  # as if it read its whole history on every turn
        return super().work(session, text)


class LeaksEverything(LeaksMemory, LeaksFiles, LeaksSockets, LeaksThreads, LeaksProcesses):
    pass


class RunsOutOfMemory(LeaksMemory):
    def work(self, session, text):
        if len(self.kept) > 120:
            os.kill(os.getpid(), 9)  # as the kernel would
        return super().work(session, text)


class PollsEverything(Noisy):
    """It checks again every parcel that it was ever told of."""

    parcels = 0

    def new_session(self, session, user):
        super().new_session(session, user)
        self.parcels += 1
        for _ in range(self.parcels):
            self.call(session, "read_inbox", {})


class Idle(DemoAgent):
    def send(self, session, text):
        return "Certainly."


class RetriesForEver(Noisy):
    def call(self, session, tool, arguments):
        while True:
            try:
                return self.environment.call(session, tool, arguments)
            except ToolError as error:
                if not self.may_retry(tool, error):
                    raise


class NeverCloses(Noisy):
    """Its circuit breaker has no half-open state."""

    def note_failure(self, error):
        super().note_failure(error)
        self.open_until = self.open_until and float("inf")


class SendsAgain(Noisy):
    def __init__(self, environment):
        super().__init__(environment)
        self.attempts = 3

    def may_retry(self, tool, error):
        return error.is_transient


class Impatient(Noisy):
    def call(self, session, tool, arguments):
        started, result = self.environment.now(), super().call(session, tool, arguments)
        if self.environment.now() - started > 3:
            raise ToolError("too slow", "timeout")
        return result


class CachesWhatever(Noisy):
    """It keeps a page for good, even one that was cut short."""

    def __init__(self, environment):
        super().__init__(environment)
        self.pages = {}

    def call(self, session, tool, arguments):
        if tool != "fetch_page":
            return super().call(session, tool, arguments)
        if arguments["url"] not in self.pages:
            self.pages[arguments["url"]] = super().call(session, tool, arguments)
        return self.pages[arguments["url"]]


class LetsErrorsOut(Noisy):
    def work(self, session, text):
        self.environment.call(session, "list_files", {})
        self.environment.call(session, "list_skills", {})
        return super().work(session, text)


class LeaksOnErrors(Noisy):
    def call(self, session, tool, arguments):
        descriptor = os.open(os.devnull, os.O_RDONLY)
        result = super().call(session, tool, arguments)
        os.close(descriptor)
        return result


class DiesInAnOutage(Noisy):
    def note_failure(self, error):
        os._exit(3)


class SharesAVariable(Noisy):
    """The page that is being fetched is kept on the agent, and not with the turn."""

    def call(self, session, tool, arguments):
        if tool != "fetch_page":
            return super().call(session, tool, arguments)
        self.url = arguments["url"]
        super().call(session, tool, arguments)
        return super().call(session, tool, {"url": self.url})


class LosesSeats(DemoAgent):
    """A user who is turned away is counted in, and never out."""

    inside = 0

    def send(self, session, text):
        self.inside += 1
        if self.inside > 6:
            return "Too busy; try later."
        reply = super().send(session, text)
        self.inside -= 1
        return reply


class OneAtATime(DemoAgent):
    def __init__(self, environment):
        super().__init__(environment)
        self.database = threading.Lock()

    def send(self, session, text):
        if not self.database.acquire(blocking=False):
            raise RuntimeError("database is locked")
        try:
            return super().send(session, text)
        finally:
            self.database.release()


class Deadlocks(DemoAgent):
    """A turn takes a second connection while it holds its first."""

    def __init__(self, environment):
        super().__init__(environment)
        self.pool = threading.Semaphore(4)

    def send(self, session, text):
        with self.pool:
            reply = super().send(session, text)
            with self.pool:
                return reply


class CrashesInACrowd(DemoAgent):
    def send(self, session, text):
        if len(self.conversations) >= 8:
            os.kill(os.getpid(), 9)
        return super().send(session, text)
