"""How many cores one scan may use. No result may depend on that."""

from ctypes import c_int

_allowed = c_int(1)


def follow(allowed: c_int) -> None:
    """Take the count from a number that the run shares, and raises when cores fall idle."""
    global _allowed
    _allowed = allowed


def count() -> int:
    """1, unless the run has fewer scans left than cores."""
    return _allowed.value
