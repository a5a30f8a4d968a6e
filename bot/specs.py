"""A shape's spec, such as "n: 512; seed: 11". Each service puts its keys in another order."""

import re
from functools import lru_cache

_SHAPE_IN_NAME = re.compile(r"(?:(?:^|/)profile[._]|-run\d+-shape)(\d{1,4})(?:[-_./ ]|$)")


def parse_spec(spec: str) -> dict[str, str]:
    pairs = (part.partition(":") for part in spec.split(";") if part.strip())
    return {key.strip(): value.strip() for key, _, value in pairs}


@lru_cache(maxsize=4096)
def spec_key(spec: str) -> str:
    """Returns a key that is equal for the same shape."""
    return repr(sorted(parse_spec(spec).items()))


def same_spec(one: str, other: str) -> bool:
    return parse_spec(one) == parse_spec(other)


def without_seed(spec: str) -> str:
    kept = [part.strip() for part in spec.split(";") if part.partition(":")[0].strip() != "seed"]
    return "; ".join(kept) or spec


def shape_in(name: str) -> int | None:
    """Finds the number in such as profile.2-n-2048.zip, naive-run7-shape2.zip or a folder."""
    found = _SHAPE_IN_NAME.search(name)
    return int(found[1]) if found else None


def is_named_wrong(name: str) -> bool:
    """Whether it is the name that the terminal gives a wrong result's zip, or a copy's."""
    return bool(re.search(r"-run\d+-(?:shape|unnumbered)\d+-wrong\b", name, re.IGNORECASE))
