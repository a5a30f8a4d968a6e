"""A shape's spec, such as "n: 512; seed: 11". Each service puts its keys in another order."""


def parse_spec(spec: str) -> dict[str, str]:
    pairs = (part.partition(":") for part in spec.split(";") if part.strip())
    return {key.strip(): value.strip() for key, _, value in pairs}


def same_spec(one: str, other: str) -> bool:
    return parse_spec(one) == parse_spec(other)


def without_seed(spec: str) -> str:
    kept = [part.strip() for part in spec.split(";") if part.partition(":")[0].strip() != "seed"]
    return "; ".join(kept) or spec
