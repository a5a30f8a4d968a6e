"""/help: the way to a first profile, and what each finding and stall means."""

from bot.analysis.kinds import KINDS
from bot.analysis.stalls import STALLS
from bot.render.messages.actions import Act
from bot.render.messages.cards import Button, Card, action
from bot.render.messages.embeds import card, embed
from bot.render.plain.text import lines

_TOPICS = {
    "start": "Start",
    "call": "Whole call",
    "findings": "Findings",
    "stalls": "Stall reasons",
}
_FIRST_PROFILE = lines(
    "**1.** `/link` connects your Popcorn account, once.",
    "**2.** `/profile` takes your kernel: the file that you would submit. Pick a `leaderboard`, "
    "unless the file names one. One `shape` is quicker than all. Agree to the **probe**, and "
    "you get the GPU time of each line of your Python; most open leaderboards need it.",
    "**3.** You are pinged in a private thread with what to fix, the tables and the report.",
    "**4.** Fix it, press **New version**, and see whether that helped.",
)
_MORE = [
    (
        "Compete",
        "`/leaderboard task` gives a task's description and reference code, and `/leaderboard` "
        "also has the list, the shapes and the standings. `/submit` tests, benchmarks or ranks a "
        "file, and `/progress` charts your scores.",
    ),
    (
        "Your runs",
        "`/runs` lists them, `/compare` sets two side by side, and `/cancel` stops one. `/analyze` "
        "reads a file from ncu, Nsight Systems, torch.profiler or AMD's profilers, and needs no "
        "`/link`.",
    ),
    (
        "Your data",
        "The server's moderators can read your thread; `/delivery` switches to DMs. `/unlink` "
        "forgets your id, and `/forget` deletes your link, files and runs. `/submissions` lists, "
        "downloads and deletes what Popcorn holds, from popcorn-cli too.",
    ),
]


def help_card(topic: str, privacy_url: str | None) -> Card:
    if topic in ("call", "findings"):
        of_launch = topic == "findings"
        whole = "launch" if of_launch else "call"
        said = f"A {whole} gets at most three, by the share of its time that each fix would save."
        kinds = [kind for kind in KINDS.values() if bool(kind.rule) == of_launch]
        heading = "Findings in a launch" if of_launch else "Findings in the whole call"
        body = embed(heading, said, [(kind.title, kind.meaning) for kind in kinds])
    elif topic == "stalls":
        said = "Warp State counts the cycles that a warp spends in each state, per instruction."
        body = embed("Stall reasons", said, STALLS.items())
    else:
        body = embed("Your first profile", _FIRST_PROFILE, _MORE)
    buttons = [
        Button(x, action(Act.HELP, key), disabled=key == topic) for key, x in _TOPICS.items()
    ]
    return card(body, rows=[buttons, [Button("Privacy", url=privacy_url)] if privacy_url else []])
