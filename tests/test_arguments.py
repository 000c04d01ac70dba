"""The arguments of a fit: one list for Python, the command line and YAML, and what they refuse."""

import inspect

import pytest
from helpers import ROOT, sales

import r2pipe
from r2pipe.spec import Spec
from r2pipe.terms.spans import Span, parse_span


def test_python_the_command_line_and_the_manual_have_every_argument(cli):
    parameters = inspect.signature(r2pipe.fit).parameters
    usage, manual = cli("fit", "--help").out, (ROOT / "docs" / "fitting.md").read_text()
    for name in Spec.model_fields:
        assert name in parameters
        assert f"--{name.replace('_', '-')} " in usage
        assert f"`{name}`" in manual
    defaults = {name: parameters[name].default for name in Spec.model_fields} | {"y": "y", "x": "x"}
    assert Spec(**defaults) == Spec(y="y", x="x")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cluster": "week", "se": "hc1"}, 'cluster needs se="auto"'),
        ({"absorb": "season", "intercept": False}, "cannot go with intercept=False"),
        ({"absorb": "season", "x": []}, "besides the effects that absorb takes out"),
        ({"pool": True}, "so it needs by"),
        ({"pool": "season", "by": "store"}, 'pool names "season", which is not one of by: store'),
        ({"every": 4}, "so it needs window"),
        ({"window": "a while"}, '"a while" is not a length of time'),
        ({"window": 0}, "is not a length of time"),
        ({"window": "1.5 months"}, "not a whole number of months"),
        ({"time": True}, "name a column, or say false"),
    ],
)
def test_incoherent_arguments_are_refused(arguments, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        r2pipe.fit(sales(), **{"y": "units", "x": "price"} | arguments)


@pytest.mark.parametrize(
    ("text", "count", "unit"),
    [
        ("52 weeks", 364, "day"),
        ("6 Hours", 0.25, "day"),
        ("1 quarter", 3, "month"),
        ("1.5 years", 18, "month"),
        ("12", 12, None),
        (0.5, 0.5, None),
    ],
)
def test_a_span_is_days_months_or_a_plain_number(text, count, unit):
    assert parse_span(text) == Span(count, unit)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"time": "false", "pool": "true"}, {"time": False, "pool": True}),
        ({"pool": ["Store"], "window": "8"}, {"pool": ("Store",), "window": 8}),
        ({"pool": "store", "window": "8 weeks"}, {"pool": ("store",), "window": "8 weeks"}),
        ({"pool": None}, {"pool": False}),
    ],
)
def test_text_from_yaml_and_the_command_line_gets_its_type(arguments, expected):
    assert Spec(y="y", x="x", by="store", **arguments).model_dump(include=set(expected)) == expected
