"""The arguments of a fit: one list for Python, the command line and YAML, and what they refuse."""

import inspect

from helpers import ROOT

import r2pipe
from r2pipe.spec import Spec


def test_python_the_command_line_and_the_manual_have_every_argument(cli):
    parameters = inspect.signature(r2pipe.fit).parameters
    usage, manual = cli("fit", "--help").out, (ROOT / "docs" / "fitting.md").read_text()
    for name in Spec.model_fields:
        assert name in parameters
        assert f"--{name.replace('_', '-')} " in usage
        assert f"`{name}`" in manual
    defaults = {name: parameters[name].default for name in Spec.model_fields} | {"y": "y", "x": "x"}
    assert Spec(**defaults) == Spec(y="y", x="x")
