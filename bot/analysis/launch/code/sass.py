"""The parts of one line of SASS."""

import re
from typing import NamedTuple

_LINE = re.compile(r"(@!?U?P\w+ )?(\S*) ?(.*)")
_TARGET = re.compile(r"0x([0-9a-f]+)$")


class Sass(NamedTuple):
    """All is empty where the instruction was not disassembled."""

    guard: str  # such as "@!P0 "
    name: str  # with its modifiers, such as "UTMALDG.2D"
    operands: str

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    @property
    def target(self) -> int | None:
        """Of a branch."""
        found = self.opcode == "BRA" and _TARGET.search(self.operands)
        return int(found[1], 16) if found else None

    @property
    def falls_through(self) -> bool:
        if self.opcode == "BRA":  # its condition can also be an operand
            return bool(self.guard) or "," in self.operands
        return bool(self.guard) or self.opcode not in ("EXIT", "RET", "BRX")

    def mentions(self, register: str) -> bool:
        return bool(re.search(rf"\b{register}\b", self.guard + self.operands))


def parse(text: str | None) -> Sass:
    found = _LINE.match(text or "")
    return Sass(*found.groups("")) if found else Sass("", "", "")
