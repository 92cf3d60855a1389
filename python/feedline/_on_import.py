"""Adapting another package once the program has imported it, whether before feedline or after."""

from __future__ import annotations

import importlib
import importlib.machinery
import sys
import warnings
from types import ModuleType
from typing import Any

# Each module, and the one of ours whose adapt() is called with it.
_ADAPTERS = {
    "accelerate": ".torch._accelerate",
    "lightning.pytorch.loops.fit_loop": ".torch._lightning",
    "pytorch_lightning.loops.fit_loop": ".torch._lightning",
}


def _adapt(module: ModuleType) -> None:
    try:
        importlib.import_module(_ADAPTERS[module.__name__], __package__).adapt(module)
    except (ImportError, AttributeError) as error:
        warnings.warn(
            f"feedline does not know this release of {module.__name__.partition('.')[0]}, which may bypass "
            f"its loaders or resume them wrongly ({error})",
            RuntimeWarning,
            stacklevel=2,
        )


class _Loader:
    """Stands in for a module's own loader until that has been asked to run it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _adapt(module)


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def watch() -> None:
    sys.meta_path.insert(0, _Finder())
    for name in _ADAPTERS:
        if sys.modules.get(name):
            _adapt(sys.modules[name])
