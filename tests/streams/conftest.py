from support.cache import pictures, server  # noqa: F401
from support.streams import sweep  # noqa: F401
