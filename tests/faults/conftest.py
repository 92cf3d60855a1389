from support.cache import pictures, server, uncached  # noqa: F401
from support.streams import sweep  # noqa: F401
