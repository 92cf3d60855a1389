from support.cache import pictures, server  # noqa: F401
