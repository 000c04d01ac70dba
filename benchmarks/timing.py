"""Times contenders in turn, and prints Markdown tables."""

import gc
import re
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 7
# A contender sits out the later rounds once it has had this many seconds.
BUDGET = 4.0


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
    """Each one's best time over alternating rounds, and the most that it raised the process's memory."""
    timings = {name: Timing() for name in contenders}
    for _ in range(ROUNDS):
        for name, work in contenders.items():
            if (timing := timings[name]).spent > BUDGET:
                continue
            timing.result = None
            gc.collect()
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
            before, started = resident("VmRSS"), time.perf_counter()
            timing.result = work()
            elapsed = time.perf_counter() - started
            timing.seconds, timing.spent = min(timing.seconds, elapsed), timing.spent + elapsed
            timing.megabytes = max(timing.megabytes, resident() - before)
    return timings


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
