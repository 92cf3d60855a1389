from support.cache import pictures, server, uncached  # noqa: F401
