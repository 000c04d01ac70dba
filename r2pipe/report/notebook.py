"""HTML templates, and how a model shows itself in a notebook."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from r2pipe.report.explain import explained
from r2pipe.report.groups import Groups
from r2pipe.results import Results

templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def as_html(results: Results) -> str:
    heading, sections = explained(Groups(results), None)
    return templates.get_template("notebook.html").render(title=heading, sections=sections)
