"""Times contenders in turn, and prints Markdown tables."""

import gc
import re
import time
from dataclasses import dataclass
from pathlib import Path

# Runs come in pairs or more, so that each contender also gets to start with its own memory warm.
TURNS = 2
RUNS_PER_TURN = 4
# A contender sits out the later runs once it has had its share of this many seconds.
BUDGET = 6.0


@dataclass
class Timing:
    seconds: float = float("inf")
    spent: float = 0.0
    megabytes: float = 0.0
    result: object = None


def resident(field="VmHWM"):
    """This process's peak or present memory in MB. Linux only."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def race(contenders):
    """Each one's best time over alternating turns, and the most that it raised the process's memory."""
    timings = {name: Timing() for name in contenders}
    for turn in range(1, TURNS + 1):
        for name, work in contenders.items():
            settle()
            for _ in range(RUNS_PER_TURN):
                if timings[name].spent < BUDGET * turn / TURNS:
                    measure(work, timings[name])
    return timings


def settle():
    """Wait until the process is idle. Polars frees memory for a second after a query, at the next one's cost."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.15)
        if time.process_time() - used < 0.002:
            return


def measure(work, timing):
    timing.result = None
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, started = resident("VmRSS"), time.perf_counter()
    timing.result = work()
    elapsed = time.perf_counter() - started
    timing.seconds, timing.spent = min(timing.seconds, elapsed), timing.spent + elapsed
    timing.megabytes = max(timing.megabytes, resident() - before)


def seconds(work):
    return race({"": work})[""].seconds


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )
