"""Getting started: /help, linking, and a member's own data."""

import discord

from bot.analysis.kinds import KINDS
from bot.analysis.stalls import STALLS
from bot.render.messages.cards import DISMISS, Act, Button, Card, action, card, embed
from bot.render.text import lines
from bot.units import counted

LINKED = "✅ Linked. Now attach a kernel to /profile."
SIGN_IN_EXPIRED = "The sign-in was not finished in time. Use /link to start again."
UNLINKED = (
    "The bot has forgotten your CLI id. That revokes nothing: the id still works in popcorn-cli. "
    "To replace it, run `popcorn-cli reregister discord`, or `github`."
)
WAS_NOT_LINKED = "You were not linked. /link connects your Popcorn account."
DELIVERY = {
    "thread": "Results now go to your private thread. The server's moderators can read it too.",
    "dm": "Results now come by DM. If your DMs are closed, they wait in /runs.",
}
_POPCORN_KEEPS = "The Popcorn service keeps its own copy of what you submitted."
NO_PASTING = "This bot's operator has turned off pasting a CLI id. Use /link, and sign in."
_SHARES = {
    True: "Other members can send you their runs by DM.",
    False: "The bot will not send you other members' runs.",
}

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
        "`/runs` lists your runs, `/compare` compares two, and `/cancel` stops one. `/analyze` "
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


def shares_button(*, takes_shares: bool) -> Button:
    """Returns the button that changes the choice."""
    label = "Refuse shared runs" if takes_shares else "Allow shared runs"
    return Button(label, action(Act.TAKE_SHARES, int(not takes_shares)))


def shares_card(opening: str | None, *, takes_shares: bool) -> Card:
    button = shares_button(takes_shares=takes_shares)
    return card(content=lines(opening, _SHARES[takes_shares]), rows=[[button]])


def link_offer(*, linked: bool, can_paste: bool) -> Card:
    ways = ["Sign in to Popcorn with Discord or GitHub."]
    buttons = [Button("Sign in", action(Act.SIGN_IN))]
    if can_paste:
        ways = [
            "**Already use popcorn-cli?** Paste the `cli_id` line of `~/.popcorn.yaml`. An account "
            "has one CLI id, and this way your CLI stays signed in.",
            "**New to Popcorn?** Sign in with Discord or GitHub.",
        ]
        buttons.insert(0, Button("Paste CLI id", action(Act.PASTE_ID), discord.ButtonStyle.primary))
    return card(
        content=lines(
            "You are linked already. Linking again replaces the id." if linked else None,
            *ways,
            "-# Your CLI id is stored encrypted, and is used only for your own runs.",
        ),
        rows=[buttons],
    )


def provider_question() -> Card:
    buttons = [Button(x, action(Act.SIGN_IN_WITH, x.lower())) for x in ("Discord", "GitHub")]
    text = (
        "Which account do you want to sign in with? If you have used Popcorn before, pick the same "
        "one."
    )
    return card(content=text, rows=[buttons])


def sign_in_card(new_account: str, existing_account: str, minutes: int, *, can_paste: bool) -> Card:
    way_around = "; to avoid that, paste its id with /link instead" if can_paste else ""
    return card(
        content=lines(
            f"Open one of these within {minutes} minutes. This message changes once you are in.",
            "**New account:** you have never used Popcorn or KernelBot.",
            f"**Existing account:** you have used one of them. This link **signs your popcorn-cli "
            f"out**{way_around}.",
            "⚠️ **Do not share these links.** They contain your new CLI id, which is a password.",
        ),
        rows=[
            [
                Button("New account", url=new_account),
                Button("Existing account", url=existing_account),
            ]
        ],
    )


def forget_question() -> Card:
    return card(
        content=lines(
            "This deletes your link, choices, files, reports and runs permanently, stops your "
            "unfinished runs, and removes the bot's result messages.",
            f"{_POPCORN_KEEPS} Any moderator's block and your hourly run count stay.",
        ),
        rows=[[Button("Delete", action(Act.FORGET), discord.ButtonStyle.danger), DISMISS]],
    )


def forgotten(messages_left: int) -> str:
    left = (
        f"Discord would not let the bot remove {counted(messages_left, 'message')}. The bot tries "
        f"again "
        "if it can; otherwise ask a moderator to delete your thread."
    )
    return lines(f"Your data is deleted. {_POPCORN_KEEPS}", left if messages_left else None)


def help_card(topic: str, privacy_url: str | None) -> Card:
    if topic in ("call", "findings"):
        of_launch = topic == "findings"
        whole = "launch" if of_launch else "call"
        said = (
            f"A {whole} gets at most three findings, sorted by how much time each fix would save."
        )
        kinds = [kind for kind in KINDS.values() if kind.is_of_call != of_launch]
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
