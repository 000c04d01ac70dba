"""Which of a regression's runs were rolled back, worked out by replaying its publications."""

from dataclasses import dataclass, field

import polars as pl


@dataclass
class Lineage:
    """`runs` are the successful ones, oldest first. `standing` are those not rolled back, as published."""

    runs: list[str]
    standing: list[str] = field(default_factory=list)
    predecessors: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def replay(cls, runs: pl.DataFrame, publications: pl.DataFrame, current: str | None) -> "Lineage":
        """A rollback that no row records shows as a replaced run other than the last one published.

        That happens in format 1, which recorded none, and on Spark when a write is killed half way.
        """
        lineage = cls(runs["run_id"].to_list())
        for run_id in runs.filter(format_version=1)["run_id"]:
            lineage._publish(run_id)
        for row in publications.sort("number").iter_rows(named=True):
            lineage._roll_back_to(row["replaced_run_id"])
            (lineage._publish if row["action"] == "publish" else lineage._roll_back_to)(row["run_id"])
        lineage._roll_back_to(current)
        return lineage

    def _publish(self, run_id: str) -> None:
        earlier = [each for each in self.standing if each != run_id]
        self.predecessors[run_id] = earlier[-1] if earlier else None
        self.standing = [*earlier, run_id]

    def _roll_back_to(self, run_id: str | None) -> None:
        if run_id in self.standing:
            del self.standing[self.standing.index(run_id) + 1 :]
        elif run_id in self.runs:
            older = set(self.runs[: self.runs.index(run_id)])
            self.standing = [*(each for each in self.standing if each in older), run_id]

    def before(self, run_id: str) -> list[str]:
        """The runs published before this one, latest first, without those that were rolled back."""
        if run_id in self.standing:
            return self.standing[: self.standing.index(run_id)][::-1]
        # A run that was rolled back is best compared with the one that it replaced.
        return [replaced] if (replaced := self.predecessors.get(run_id)) else []
