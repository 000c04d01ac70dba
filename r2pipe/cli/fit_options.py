"""The options that define a regression: one for each field of `Spec`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal, get_origin

from pydantic.fields import FieldInfo

from r2pipe.cli.options import option, pairs
from r2pipe.columns import fold
from r2pipe.spec import Spec

_REPEATED = ("x", "by", "categorical", "pool", "margin")
_REFERENCE = Parameter(
    "reference",
    Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        list[str] | None, option("A categorical's reference level.", metavar="COLUMN=LEVEL")
    ],
)


def with_fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options in place of its second parameter, `spec`."""
    source, _, *own, rest = signature(command).parameters.values()
    shared = [*(_parameter(name, field) for name, field in Spec.model_fields.items()), _REFERENCE]

    @wraps(command)
    def run(**given: Any) -> None:
        spec = _arguments(**{parameter.name: given.pop(parameter.name) for parameter in shared})
        command(spec=spec, **given)

    named = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in (source, *shared, *own)]
    run.__signature__ = Signature([*named, rest])  # type: ignore[attr-defined]
    return run


def _parameter(name: str, field: FieldInfo) -> Parameter:
    """Flags, numbers and choices keep their type. The rest is text, which `Spec` reads as it does YAML's."""
    default, text = field.default, field.description or ""
    kind: Any = field.annotation
    if field.is_required():
        default = Parameter.empty
    elif name in _REPEATED:
        kind, default, text = list[str] | None, None, f"{text} Repeat it for more."
    elif kind is float or get_origin(kind) is Literal:
        text = f"{text} Default: {default}."
    elif kind not in (bool, int):
        kind = str | None
    flags = [] if kind is bool else [f"--{name.replace('_', '-')}"]
    annotation = Annotated[kind, option(text, *flags)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _arguments(
    categorical: list[str] | None, reference: list[str] | None, margin: list[str] | None, **others: Any
) -> dict[str, Any]:
    """The options as arguments of `r2pipe.fit`, where two of them are mappings."""
    spelled = {fold(name): name for name in categorical or []}
    references = {
        spelled.get(fold(name), name): level for name, level in pairs("--reference", reference).items()
    }
    return others | {
        "categorical": dict.fromkeys(spelled.values()) | references,
        "margin": margin[0] if margin and "=" not in "".join(margin) else pairs("--margin", margin),
    }
