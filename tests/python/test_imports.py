"""The package's modules import each other in one direction."""

import ast
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "python" / "feedline"


def module_at(path):
    """A package's __init__ stands for the package."""
    return next((each for each in (path.with_suffix(".py"), path / "__init__.py") if each.exists()), None)


def imported_by(path):
    """Wherever the import stands: also inside a function, or only for type checkers."""
    for statement in ast.walk(ast.parse(path.read_text())):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            base = path.parents[statement.level - 1].joinpath(*(statement.module or "").split("."))
            for each in statement.names:
                yield module_at(base / each.name) or (module_at(base) if statement.module else None)
        elif isinstance(statement, ast.ImportFrom | ast.Import):
            names = [getattr(statement, "module", ""), *(each.name for each in statement.names)]
            assert not any(name.startswith("feedline") for name in names), (
                f"{path.name}: use a relative import"
            )


def test_there_is_no_import_cycle():
    graph = {path: set(imported_by(path)) for path in PACKAGE.rglob("*.py")}
    assert PACKAGE / "_jax.py" in graph[PACKAGE / "_dataset.py"]  # It is imported inside a method.
    graphlib.TopologicalSorter(graph).prepare()
