"""Which instructions an instruction-bound kernel runs, and the step that fits them."""

from typing import NamedTuple

from bot.analysis.launch.code import mix
from bot.analysis.launch.counters import Counters
from bot.units import percent

UNKNOWN_MIX = (
    "Run fewer instructions in the innermost loop. The .ncu-rep, with --set full, tells which "
    "they are."
)
_ADVICE = {
    mix.CONVERSIONS: "Convert less: convert a value that is used again only once, and two at a "
    "time. Or multiply in the narrow type, with packed arithmetic or on the tensor cores.",
    mix.ARITHMETIC: "Do less arithmetic: factor constants and scales out of the inner loop, fuse "
    "multiplies with adds, or work on packed pairs.",
    mix.INTEGER: "Do less index arithmetic: step pointers in place of recomputing addresses, use "
    "32-bit indices, and make sizes and strides compile-time constants.",
    mix.BITS: "Unpack less: mask or permute several values in one instruction, or store them in "
    "the layout in which they are used.",
    mix.BRANCHES: "Test less: take bounds checks and masks out of the inner loop, and unroll it.",
    mix.MEMORY: "Issue fewer loads and stores: move 16 bytes per thread at a time, and keep values "
    "that are used again in registers.",
    mix.MOVES: "Unroll the inner loop, so that values need not be moved between registers.",
    mix.SHUFFLES: "Exchange less between threads: sum in registers, and reduce once at the end.",
}
_DIVIDE_LESS = (
    "Take `/` and `%` by a variable out of the loop: each is about twenty instructions. Make the "
    "divisor a compile-time constant, or step the indices."
)
_INSTRUCTIONS_PER_DIVISION = 20
# The arithmetic is the kernel's task, so any other group of this size is the better target.
_WORTH_NAMING = 0.2


class Culprit(NamedTuple):
    name: str
    evidence: str
    advice: str


def main_instructions(counters: Counters) -> Culprit | None:
    launch = counters.launch
    groups = mix.mix(launch)
    total = sum(groups.values())
    if not (known := [group for group in groups if group in _ADVICE]):
        return None
    beside = (x for x in known if x != mix.ARITHMETIC and groups[x] >= _WORTH_NAMING * total)
    group = next(beside, known[0])
    main = mix.main_opcodes(launch, group)
    opcodes = ", ".join(f"{name} {percent(share)}" for name, share in main.items())
    divides = mix.divisions(launch) * _INSTRUCTIONS_PER_DIVISION >= _WORTH_NAMING * total
    return Culprit(
        "integer division" if divides else group,
        f"{percent(groups[group] / total)} of its instructions are {group}"
        + (f" ({opcodes})." if opcodes else "."),
        _DIVIDE_LESS if divides else _ADVICE[group],
    )
