import gc
import os
import subprocess
import sys

import pytest

from longshadow.link import PressureMonitor
from longshadow.link.signals import read_signals

V2 = "30 25 0:26 {} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw"
V1 = (
    "31 25 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
    "32 25 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
    "33 25 0:29 {} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"
)


@pytest.fixture
def machine(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return str(tmp_path)

    write({"proc/meminfo": "MemTotal:  1000 kB\nMemAvailable:  800 kB"})
    return write


def stalls(some, full):
    return f"some avg10={some} avg60=0.00 avg300=0.00 total=1\nfull avg10={full} avg60=0.00 avg300=0.00 total=1"


def activity(faults=0, pages=0):
    return {
        "proc/self/stat": f"7 (a) b (c) S 1 1 1 0 -1 0 55 0 {faults} 0",
        "proc/vmstat": f"pswpin {pages}\npswpout 0",
    }


def test_the_tightest_limit_above_a_v2_cgroup_counts(machine):
    root = machine(
        {
            "proc/self/cgroup": "0::/pod/app",
            "proc/self/mountinfo": V2.format("/"),
            "sys/fs/cgroup/pod/app/memory.max": "max",
            "sys/fs/cgroup/pod/app/memory.high": 2000,
            "sys/fs/cgroup/pod/app/memory.current": 500,
            "sys/fs/cgroup/pod/memory.max": 1000,
            "sys/fs/cgroup/pod/memory.current": 990,
            "sys/fs/cgroup/pod/memory.stat": "anon 950\ninactive_file 30\nactive_file 10",
        }
    )
    reading = PressureMonitor(root=root).sample()
    assert (reading.level, reading.causes, reading.figures["cgroup"]) == ("high", ("cgroup",), 0.95)


@pytest.mark.parametrize(
    ("limit", "cache", "share"), [(1000, 100, 0.85), (1000, 900, 0.05), (9223372036854771712, 0, None)]
)
def test_a_v1_container_sees_its_own_cgroup_at_the_mount(machine, limit, cache, share):
    root = machine(
        {
            "proc/self/cgroup": "5:cpu:/docker/abc\n4:memory:/docker/abc\n0::/",
            "proc/self/mountinfo": V1.format("/docker/abc"),
            "sys/fs/cgroup/memory/memory.limit_in_bytes": limit,
            "sys/fs/cgroup/memory/memory.usage_in_bytes": 950,
            "sys/fs/cgroup/memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {cache}",
        }
    )
    assert read_signals(root).cgroup == share


@pytest.mark.parametrize(("some", "full", "level"), [(1, 0, "normal"), (15, 0, "elevated"), (15, 12, "high")])
def test_a_cgroups_own_stalls_outrank_the_machines(machine, some, full, level):
    assert PressureMonitor(root=machine({"proc/pressure/memory": stalls(90, 90)})).sample().level == "high"
    own = {"proc/self/cgroup": "0::/", "proc/self/mountinfo": V2.format("/")}
    root = machine({**own, "sys/fs/cgroup/memory.pressure": stalls(some, full)})
    assert PressureMonitor(root=root).sample().level == level


@pytest.mark.parametrize(
    ("faults", "pages", "level"), [(9, 9, "normal"), (9999, 0, "elevated"), (0, 9999, "elevated"), (9999, 9999, "high")]
)
def test_swap_and_faults_count_as_rates_and_are_high_only_together(machine, clock, faults, pages, level):
    monitor = PressureMonitor(root=machine(activity(10**7, 10**7)), clock=clock)
    assert monitor.sample().level == "normal"
    machine(activity(10**7 + faults, 10**7 + pages))
    clock.now += 4
    assert monitor.sample().level == level


def test_constant_full_collections_are_elevated(machine, clock):
    monitor = PressureMonitor(root=machine({}), clock=clock)
    monitor.sample()
    gc.freeze()
    try:
        for _ in range(12):
            gc.collect()
    finally:
        gc.unfreeze()
    assert monitor.sample().causes == ("collections",)


def test_the_level_falls_only_once_it_has_stayed_lower(machine, clock):
    monitor, levels = PressureMonitor(root=machine({"proc/pressure/memory": stalls(50, 50)}), clock=clock), []
    for _ in range(4):
        levels.append(monitor.sample().level)
        machine({"proc/pressure/memory": stalls(0, 0)})
        clock.now += 1
    assert levels == ["high", "high", "high", "normal"]


def test_unreadable_signals_are_left_out(machine):
    junk = dict.fromkeys(
        ["proc/self/cgroup", "proc/self/mountinfo", "proc/self/stat", "proc/pressure/memory"], "some ?"
    )
    assert set(PressureMonitor(root=machine(junk)).sample().figures) == {"machine", "collections"}


def test_without_proc_the_figures_come_from_psutil(tmp_path):
    pytest.importorskip("psutil")
    signals = read_signals(str(tmp_path))
    assert 0 < signals.machine < 1 and signals.resident > 1e6


def test_asking_for_the_level_reads_no_file(machine):
    monitor = PressureMonitor(root=machine({}), interval=50)
    assert monitor() == "normal"
    machine({"proc/pressure/memory": stalls(50, 50)})
    assert monitor() == "normal"
    monitor.close()


FILL = """
import os, sys, time
from longshadow.link import Link, PressureMonitor
from longshadow.link.signals import read_signals
LIMIT = 300 * 2**20
sender = Link("a", secret="k" * 32, pressure=PressureMonitor(LIMIT, interval=0.02))
receiver, hoard = Link("b", secret="k" * 32), []
sender.seal(0, to="b")
if sys.argv[1] == "forked" and os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
for share, wanted in ((0.5, "normal"), (0.85, "elevated"), (0.96, "high"), (0, "normal")):
    for _ in range(300):
        if read_signals().resident < share * LIMIT:
            hoard.append(b"x" * 2**20)
    if not share:
        hoard.clear()
    for _ in range(200):
        time.sleep(0.05)
        message = receiver.open(sender.seal(1, to="b"))
        if message.pressure == wanted:
            break
    print(message.pressure, message.advisory)
"""


@pytest.mark.parametrize(
    "how", ["plain", pytest.param("forked", marks=pytest.mark.skipif(os.name != "posix", reason="no fork"))]
)
def test_pressure_rises_as_a_process_really_fills_memory_and_falls_again(how):
    lines = subprocess.check_output([sys.executable, "-c", FILL, how], text=True, timeout=120).splitlines()
    assert lines == ["normal False", "elevated False", "high True", "normal False"]
