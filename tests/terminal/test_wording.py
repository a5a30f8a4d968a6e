import ast
import re
from pathlib import Path

import pytest

from bot.terminal.wording import reworded

BOT = Path(__file__).parents[2] / "bot"
# Whose advice a terminal can meet.
SPEAKERS = {
    "admission": "defaults probe_plan",
    "popcorn": "boards brev diagnosis errors refusals source transport",
    "runners": "brev popcorn reading uploading",
}
ONLY_IN_DISCORD = ("Use /submit, with one of", "Use /link first", "while this run waited")
DISCORD_WORDS = re.compile(
    r"(?<!\S)/(link|submit|profile|analyze|leaderboard|runs)\b.|provider:|(?i:attach|the bot)"
    r"|moderator|operator|`(leaderboard|gpu|shape|kernel|launches|provider|probe)[`:]"
)


def sentences(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else "1" for x in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from sentences(child)


def test_no_advice_sends_a_terminal_to_discords_commands():
    paths = [BOT / x / f"{name}.py" for x, names in SPEAKERS.items() for name in names.split()]
    said = [text for path in paths for text in sentences(ast.parse(path.read_bytes()))]
    said = [text for text in said if not any(x in text for x in ONLY_IN_DISCORD)]
    assert sum(bool(DISCORD_WORDS.search(text)) for text in said) > 20
    assert [text for text in map(reworded, said) if DISCORD_WORDS.search(text)] == []


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Leave `gpu` out, or use provider:hosted.", "Leave --gpu out, or use --provider hosted."),
        ("`shape:11` profiles just that one.", "--shape 11 profiles just that one."),
        ("no filter option kernel_name_base, launches", "no filter --kernel-name-base, --launches"),
        ("an NVTX range `custom_kernel`", "an NVTX range `custom_kernel`"),
    ],
)
def test_an_option_becomes_its_flag(text, wanted):
    assert reworded(text) == wanted
