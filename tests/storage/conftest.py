from support.every_source import tree  # noqa: F401
