"""Numbers as any locale prints them, and the units that ncu prints beside them."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Literal

Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")

_LONGEST_NUMBER = 60
_PLAIN_GROUP_MARKS = " \u00a0\u202f\u2009'’"
_TIME_POWERS = {
    name: power
    for power, prefixes in (
        (0, ("n", "nano")),
        (3, (*"uµμ", "micro")),
        (6, ("m", "milli")),
        (9, ("",)),
    )
    for prefix in prefixes
    for name in (prefix + "s", prefix + "sec", prefix + "second", prefix + "seconds")
}
_PREFIXED = re.compile(r"([kmgtp])(?:b|bytes?|hz)")


def other(mark: Mark) -> Mark:
    return "," if mark == "." else "."


def _pattern(mark: Mark) -> re.Pattern[str]:
    group = f"[{_PLAIN_GROUP_MARKS}{other(mark)}]"
    # Groups of two are India's: 12,34,567.
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(rf"([-+]?)({whole})(?:[{mark}](\d*))?([eE][-+]?\d\d?)?", re.ASCII)


_PATTERNS = {mark: _pattern(mark) for mark in MARKS}
_NOT_DIGIT = re.compile(r"\D")


def parse_number(text: str, mark: Mark) -> Decimal | None:
    """The number, if the text is one with this decimal mark."""
    found = len(text) <= _LONGEST_NUMBER and _PATTERNS[mark].fullmatch(text.replace("−", "-"))
    if not found or not (found[2] or found[3]):
        return None
    sign, whole, fraction, exponent = found.groups("")
    return Decimal(f"{sign}{_NOT_DIGIT.sub('', whole)}.{fraction}{exponent}")


def readings(text: str) -> dict[Mark, Decimal]:
    """The number under each decimal mark that it could have been printed with."""
    return {mark: value for mark in MARKS if (value := parse_number(text, mark)) is not None}


def whole_number(text: str) -> int | None:
    """A count or a timestamp. With an exponent it has lost digits, and is not taken."""
    if text.isdecimal() and len(text) <= _LONGEST_NUMBER:
        return int(text)
    if "e" in text.lower():
        return None
    return max((int(x) for x in readings(text).values() if x == int(x)), default=None)


def is_time_unit(unit: str) -> bool:
    return unit.lower() in _TIME_POWERS


@lru_cache(maxsize=256)
def power_of_ten(unit: str) -> int:
    """From this unit to the base one: nanoseconds, bytes, hertz, and rates per second."""
    amount, _, per = unit.lower().partition("/")
    prefixed = _PREFIXED.fullmatch(amount)
    power = 3 * ("kmgtp".index(prefixed[1]) + 1) if prefixed else _TIME_POWERS.get(amount, 0)
    return power + 9 - _TIME_POWERS.get(per, 9)
