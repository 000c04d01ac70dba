"""What a build says of itself: each node's result, the closing message, and target/run_results.json."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from r2pipe.pipeline.chains import Plan
from r2pipe.pipeline.graph import Node
from r2pipe.results import now
from r2pipe.writing import replacing

RESULTS_FILE = "target/run_results.json"

Status = Literal["success", "warn", "error", "skipped"]


@dataclass(frozen=True)
class NodeResult:
    """A node was published if its status is success or warn."""

    name: str
    kind: str
    status: Status
    message: str
    seconds: float = 0.0
    run_id: str | None = None

    @property
    def failed(self) -> bool:
        return self.status in ("error", "skipped")


def closing(
    plan: Plan,
    nodes: Sequence[Node],
    results: Sequence[NodeResult],
    in_doubt: Sequence[Node],
    emptied: Sequence[Node],
) -> str:
    """What readers see now. The commit of the nodes `in_doubt` began, and was not seen to end."""
    published = {result.name for result in results if not result.failed and result.kind != "export"}
    fates: dict[str, list[str]] = {"Published": []}
    for node in (node for node in nodes if not node.is_read_in_place):
        if node.name in published:
            fate = "Published"
        elif node in in_doubt:
            fate = "Stopped while committing, so perhaps published"
        elif not plan.is_built(node):
            fate = "Not yet built"
        elif not plan.shows_its_input(node):
            fate = "Kept as before"
        elif node in emptied:
            fate = "Views emptied until their tests pass"
        else:
            fate = "Views not built again"
        fates.setdefault(fate, []).append(node.name)
    return " ".join(f"{fate}: {', '.join(names) or 'nothing'}." for fate, names in fates.items())


@contextmanager
def recorded(folder: Path) -> Iterator[list[NodeResult]]:
    """A list for the nodes' results, which are written to the file however the block ends."""
    results: list[NodeResult] = []
    started_at, status = now(), "failed"
    try:
        yield results
        status = "success"
    finally:
        record = {
            "status": status,
            "started_at": f"{started_at.isoformat()}Z",
            "finished_at": f"{now().isoformat()}Z",
            "results": [asdict(result) for result in results],
        }
        with replacing(folder / RESULTS_FILE) as draft:
            draft.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
