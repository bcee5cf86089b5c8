"""Patterns are compiled on first use: a hook process needs few of them, and wide ranges are slow to compile."""

import re
from collections.abc import Callable
from functools import cache

compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)
