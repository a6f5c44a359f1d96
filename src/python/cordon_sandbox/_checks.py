"""A wrong argument must fail before anything runs, and must not pass for another value."""

import math


def check(name: str, value: object, fits: bool, description: str) -> None:
    if not fits:
        raise TypeError(f"{name} must be {description}, not {type(value).__name__}")


def flag(name: str, value: object) -> bool:
    """The string "no", as from a configuration file, is true."""
    check(name, value, isinstance(value, bool), "True or False")
    return value is True


def amount(name: str, value: float) -> float:
    check(name, value, isinstance(value, int | float), "a number")
    if not value >= 0:
        raise ValueError(f"{name} must not be negative")
    return value


def size(name: str, value: int) -> int:
    check(name, value, isinstance(value, int), "a number of bytes")
    return int(amount(name, value))


def milliseconds(seconds: float | None, name: str = "timeout") -> int | None:
    """As everywhere in cordon, 0 means no limit."""
    if seconds is None or amount(name, seconds) in (0, math.inf):
        return None
    return math.ceil(seconds * 1000)


def permissions(mode: int | None, largest: int) -> int | None:
    """Refuses the usual slip, 644 for 0o644, wherever that has a bit too many."""
    check("mode", mode, isinstance(mode, int | None), "a number such as 0o755")
    if mode is not None and mode & largest != mode:
        raise ValueError(f"mode must be an octal number from 0 to {largest:#o}, such as 0o755")
    return mode


def bytes_of(name: str, data: str | bytes) -> memoryview:
    try:
        return memoryview(data.encode() if isinstance(data, str) else data).cast("B")
    except TypeError:
        raise TypeError(f"{name} must be text or bytes, not {type(data).__name__}") from None
