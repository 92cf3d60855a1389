"""The package's modules import each other in one direction."""

import ast
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "python" / "feedline"


def imported_by(path):
    """Wherever the import stands: also inside a function, or only for type checkers."""
    for statement in ast.walk(ast.parse(path.read_text())):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            yield from [statement.module] if statement.module else (each.name for each in statement.names)
        elif isinstance(statement, ast.ImportFrom | ast.Import):
            names = [getattr(statement, "module", ""), *(each.name for each in statement.names)]
            assert not any(name.startswith("feedline") for name in names), (
                f"{path.name}: use a relative import"
            )


def test_there_is_no_import_cycle():
    graph = {path.stem: set(imported_by(path)) for path in PACKAGE.glob("*.py")}
    assert "_torch" in graph["_dataset"]  # It is imported inside a method.
    graphlib.TopologicalSorter(graph).prepare()
