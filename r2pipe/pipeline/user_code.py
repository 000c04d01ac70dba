"""Runs users' Python: contracts and Polars models. An exception is reported at the user's own line."""

import ast
import importlib
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from r2pipe.errors import DataError, R2PipeError, UsageError, first_line, suggest


@contextmanager
def running_in(folder: Path, failure: type[R2PipeError] = DataError) -> Iterator[None]:
    """Inside, the folder's modules can be imported. They are forgotten after, as another project may reuse a name."""
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    except (Exception, SystemExit) as error:
        raise failure(_located(error, folder)) from error
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - known:
            if _is_users(getattr(sys.modules[name], "__file__", None), folder):
                del sys.modules[name]


def _is_users(file: str | None, folder: Path) -> bool:
    return (
        bool(file) and Path(str(file)).is_relative_to(folder) and "site-packages" not in Path(str(file)).parts
    )


def _located(error: BaseException, folder: Path) -> str:
    places = [
        (frame.filename, frame.lineno)
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__
    ]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    what = (
        first_line(error)
        if isinstance(error, R2PipeError)
        else f"{type(error).__name__}: {first_line(error)}"
    )
    for file, line in reversed(places):
        if _is_users(file, folder):
            return f"{Path(file).relative_to(folder)}, line {line}: {what}"
    return what


def load_schema(reference: str, folder: Path) -> Any:
    """The pandera schema named as module:Name."""
    module, colon, name = reference.partition(":")
    if not colon:
        raise UsageError(f'Name a schema as module:Name, such as contracts:Sales, not "{reference}".')
    with running_in(folder, UsageError):
        members = vars(importlib.import_module(module))
    if name not in members:
        raise UsageError(
            f'{module} has no "{name}". {suggest(name, (each for each in members if each[0] != "_"))}'
        )
    return members[name]


def references(code: str, file: str) -> list[tuple[str, list[str], int]]:
    """Each ctx.ref or ctx.source call as (method, arguments, line). As in dbt, they are found without running it."""
    try:
        tree = ast.parse(code)
    except SyntaxError as error:
        raise UsageError(f"{file}, line {error.lineno}: {error.msg}") from None
    models = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "model"]
    if not models or len(models[0].args.args) != 1:
        raise UsageError(f"{file}: a Python model needs a function `def model(ctx)`.")
    found: list[tuple[str, list[str], int]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name(owner), "ref" | "source" as method), arguments) if (
                owner == models[0].args.args[0].arg
            ):
                names = [str(each.value) for each in arguments if isinstance(each, ast.Constant)]
                if not names or len(names) < len(arguments):
                    raise UsageError(
                        f"{file}, line {node.lineno}: {method} takes a literal name, so that the order "
                        "is known."
                    )
                found.append((method, names, node.lineno))
    return found


def last_return(code: str) -> int:
    model = next(
        node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef) and node.name == "model"
    )
    return max(
        (node.lineno for node in ast.walk(model) if isinstance(node, ast.Return)), default=model.lineno
    )


def call_model(path: Path, context: Any) -> Any:
    return runpy.run_path(str(path))["model"](context)
