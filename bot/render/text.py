"""All escaping. Whatever a member, a log or a service wrote passes through here."""

import re
from collections.abc import Iterable

from bot.units import clip

_BREAK = "\u200b"  # a space of no width
_MARKS = re.compile(r"[\\*_~`|\[\]<]|^\s*[#>-]|(?<=^\d)\.(?= )", re.MULTILINE)
_LIVE = re.compile(r"(@)(?=[\w&!])|(:)(?=//)|(discord\.)(?=gg)")
# Control characters, and those that reverse the direction of what follows.
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_CODE_SPAN = re.compile(r"`([^`\n]{1,200})`")


def printable(text: str) -> str:
    return _INVISIBLE.sub("", text)


def one_line(text: str, length: int) -> str:
    """Cuts text to one line, for places without Markdown: footers, menus, choices and charts."""
    return clip(" ".join(printable(text[: length * 20]).split()), length)


def _escaped(text: str) -> str:
    text = _MARKS.sub(lambda mark: f"{mark[0][:-1]}\\{mark[0][-1]}", text)
    return _LIVE.sub(lambda live: live[0] + _BREAK, text)


def escape(text: str, length: int = 200) -> str:
    return _escaped(one_line(text, length))


def prose(text: str, length: int = 900) -> str:
    """Escapes the bot's own sentences, which quote others' words. Only `code` stays markup."""
    parts = _CODE_SPAN.split(one_line(text, length))
    return "".join(code(part) if n % 2 else _escaped(part) for n, part in enumerate(parts))


def code(text: str, length: int = 200) -> str:
    inside = one_line(text, length).replace("`", "'") or " "
    return f"`{inside} `" if inside.endswith("\\") else f"`{inside}`"


def block(lines: Iterable[str], length: int = 1000) -> str:
    inside = printable("\n".join(lines)).replace("`", "`" + _BREAK)
    return f"```\n{clip(inside, length - 8)}\n```"


def joined(*parts: str | None, by: str = " · ") -> str:
    return by.join(part for part in parts if part)


def lines(*parts: str | None) -> str:
    return joined(*parts, by="\n")


def moment(seconds: float, style: str = "R") -> str:
    """Returns a timestamp, which Discord shows in the reader's own time zone."""
    return f"<t:{int(seconds)}:{style}>"


def units(text: str) -> int:
    """Returns the length as Discord counts it, with an emoji as two."""
    return len(text.encode("utf-16-le", "replace")) // 2


def shortened(markup: str, limit: int) -> str:
    """Cuts by whole lines, since half a code span would turn the rest of it into Markdown."""
    if units(markup) <= limit:
        return markup
    kept, room = [], limit - len("\n```\n…")
    for line in markup.split("\n"):
        if (room := room - units(line) - 1) < 0:
            break
        kept.append(line)
    if not kept:
        return cut_to(markup.partition("`")[0], limit)
    if sum(line.startswith("```") for line in kept) % 2:
        kept.append("```")
    return "\n".join([*kept, "…"])


def cut_to(text: str, limit: int) -> str:
    while (excess := units(text) - limit) > 0:
        text = clip(text, len(text) - (excess + 1) // 2)
    return text or "…"
