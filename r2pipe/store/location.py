"""What a loaded run can reach through the place that it was loaded from."""

from dataclasses import replace

from r2pipe.engines import connect
from r2pipe.errors import StoreError
from r2pipe.results import Results
from r2pipe.settings import Resources
from r2pipe.store.ownership import parse_name
from r2pipe.store.runs import HIDDEN
from r2pipe.store.stored import Stored


def run_before(results: Results, resources: Resources) -> Results | None:
    """The run that `diff` compares this one with. None if there is none, or if this one was not loaded."""
    if results.location is None:
        return None
    with connect(results.location.database, resources) as engine, engine.snapshot():
        stored = Stored.of(engine, parse_name(results.location.name))
        earlier = stored.kept_before(results.run_id)
        return stored.read(earlier[0]) if earlier else None


def hides_secrets(results: Results) -> bool:
    """Whether the log hid a part of what says which rows were fitted."""
    texts = (results.design.spec.where, results.origin and results.origin.source)
    return any(isinstance(text, str) and HIDDEN in text for text in texts)


def as_fitted(results: Results) -> Results:
    """The run with its true source and `where`, to read its rows again. Neither may be shown or stored."""
    if results.location is None or not hides_secrets(results):
        return results
    if results.location.unhidden is None:
        raise StoreError(
            "They were chosen with env_var, whose value is not stored. Run this in the project's folder, "
            "with the same environment."
        )
    origin, spec = results.location.unhidden
    return replace(results, origin=origin, design=results.design.model_copy(update={"spec": spec}))
