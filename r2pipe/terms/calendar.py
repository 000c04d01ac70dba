"""The calendar of a series: how times become whole ticks, so that a lag is a fixed number of them."""

from pydantic import BaseModel, ConfigDict


class Calendar(BaseModel):
    """Ticks are `length` apart, counted from `origin`, in the units of the time. A period is `step` ticks.

    Daily series may skip days. `weekdays` are then those that count, as days after the origin's weekday,
    and `holidays` are days after the origin that do not.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    origin: float
    length: float
    unit: str | None = None
    step: int = 1
    weekdays: tuple[int, ...] = ()
    holidays: tuple[int, ...] = ()

    @property
    def period(self) -> str:
        """A period in words, such as "week" or "5 years"."""
        unit, count = self.unit, self.step
        for small, size, large in (("month", 12, "year"), ("month", 3, "quarter"), ("day", 7, "week")):
            if unit == small and count % size == 0:
                unit, count = large, count // size
        return "period" if unit is None else unit if count == 1 else f"{count} {unit}s"
