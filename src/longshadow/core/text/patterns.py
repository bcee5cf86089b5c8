"""Patterns are compiled on first use: a hook process needs few of them, and wide ranges are slow to compile.

`re` skips ahead ten times faster where a pattern opens with one set of characters. So the busiest open with the first
character of a match, and only then look behind it.
"""

import re
from collections.abc import Callable
from functools import cache

compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)
