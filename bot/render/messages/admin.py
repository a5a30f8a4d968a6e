"""What moderators and operators see. None of it holds a member's code or results."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import discord
from pydantic import TypeAdapter

from bot.models.news import Standing
from bot.models.runs import Run
from bot.popcorn.admin import Category, Invite, Visibility
from bot.popcorn.boards import Board
from bot.popcorn.models import SyncRemark, SyncReport
from bot.render.charts.plots import Days
from bot.render.messages.cards import (
    BAD,
    DISMISS,
    GOOD,
    WARNING,
    Act,
    Attachment,
    Button,
    Card,
    Field,
    Page,
    action,
    card,
    embed,
)
from bot.render.messages.heading import kind_of
from bot.render.text import block, code, escape, joined, lines, moment, one_line
from bot.store.rules import AuditEntry, GuildRules
from bot.store.runs import Timing, Usage, Use
from bot.units import byte_size, counted, duration, elapsed

AUDIT_ROWS, _QUEUE_ROWS = 10, 15
LONGEST_REASON = 200  # so that a page of the audit log holds all of its own
USAGE_DAYS = 30
_STAT_NAMES = {"num_run": "runs", "sub_waiting": "submissions waiting"}
_SHORT_SYNC = 240  # characters; a longer report may be cut, so it is attached too

COUNTED: dict[Category, str] = {
    "test": "tests, benchmarks and profiles",
    "leaderboard": "ranked submissions",
}
NONE_ALLOWED = "⚠️ **Nobody can send any** until you use `/service limit remove`."
_ROWS = 10  # a longer list is attached
_FILE = "invites.txt"


@dataclass(frozen=True)
class ChannelState:
    channel_id: int
    purpose: str  # plain text
    problem: str | None
    gone: bool = False


@dataclass(frozen=True)
class Status:
    api_ms: float | None  # None: it did not answer
    rules: GuildRules
    unfinished: Sequence[Run]
    last_day: Sequence[Timing]
    usage: Usage
    doubted: Sequence[tuple[str, str, Standing]]  # first places, with their leaderboard and GPU
    stored_bytes: int
    free_bytes: int
    channels: Sequence[ChannelState]


def queue_card(runs: Sequence[tuple[Run, int | None]], number: int) -> Card:
    """Shows the queue. Each run comes with its position, if it has one."""
    page = Page(number, len(runs), _QUEUE_ROWS)
    rows = [
        lines(
            f"**#{run.number}** <@{run.origin.member_id}> · {kind_of(run.request)}",
            joined(
                f"waiting at position {position}" if position else run.state,
                escape(joined(run.request.leaderboard, run.request.gpu, by=" on "), 60),
                moment(run.started_at or run.created_at),
            ),
        )
        for run, position in runs[page.span]
    ]
    body = embed("Queue", lines(*rows) or "Nothing is waiting or running.", footer=page.label)
    return card(body, rows=[page.buttons(Act.QUEUE)])


def audit_card(entries: Sequence[AuditEntry], page: Page) -> Card:
    rows = [
        lines(
            f"{moment(entry.at, 'f')} <@{entry.actor_id}> {entry.deed}",
            entry.reason and f"> {escape(entry.reason, LONGEST_REASON)}\n",  # ends the quote
        )
        for entry in entries
    ]
    body = embed("Audit log", lines(*rows) or "Nothing has been changed yet.", footer=page.label)
    return card(body, rows=[page.buttons(Act.AUDIT)])


def _spread(name: str, seconds: list[float]) -> str | None:
    if not seconds:
        return None
    return f"{name}: median {elapsed(statistics.median(seconds))}, longest {elapsed(max(seconds))}"


def _causes(counts: Iterable[tuple[object, int]]) -> str:
    return joined(*(f"{n:,} × {str(cause).replace('_', ' ')}" for cause, n in counts))


def _last_day(timings: Sequence[Timing]) -> Field:
    waits = [x.started_at - x.created_at for x in timings if x.started_at]
    runs = [x.ended_at - x.started_at for x in timings if x.started_at and x.ended_at]
    failed = _causes(
        Counter(x.cause or "unknown" for x in timings if x.ending == "failed").most_common()
    )
    times = _spread("Waiting", waits), _spread("Running", runs)
    return "Last day", lines(counted(len(timings), "run"), *times, failed and f"Failed: {failed}")


def _use_text(use: Use) -> str:
    return f"{counted(use.runs, 'run')} by {counted(use.members, 'member')}"


def _last_month(usage: Usage) -> list[Field]:
    boards = [f"{escape(str(x.of), 40)}: {_use_text(x)}" for x in usage.by_board[:_ROWS]]
    return [
        (f"Last {USAGE_DAYS} days", lines(f"**{_use_text(usage.total)}**", *boards)),
        ("Their failures by cause", _causes((x.of, x.runs) for x in usage.by_cause) or "None"),
    ]


def status_card(status: Status) -> Card:
    rules, states = status.rules, Counter(run.state for run in status.unfinished)
    api = "❌ does not answer" if status.api_ms is None else f"answers in {status.api_ms:.0f} ms"
    paused = rules.pause_reason is not None
    text = lines(
        f"**Popcorn API:** {api}",
        f"**Queue:** {states['waiting']} waiting, {states['running']} running",
        f"**Disk:** {byte_size(status.stored_bytes)} stored, {byte_size(status.free_bytes)} free",
        f"**Quota:** {f'{rules.quota} runs an hour' if rules.quota else 'none'}",
        f"⏸️ **Paused.** {escape(rules.pause_reason or '')}" if paused else None,
    )
    channels = [
        joined(f"<#{x.channel_id}> {escape(x.purpose, 80)}", x.problem and f"⚠️ {x.problem}")
        for x in sorted(status.channels, key=lambda channel: channel.problem is None)
    ]
    troubled = paused or status.api_ms is None or any(x.problem for x in status.channels)
    doubted = [
        f"{escape(board, 50)} on {escape(gpu, 20)}: {escape(x.name, 32)}, "
        f"{duration(x.seconds * 1e9)}"
        for board, gpu, x in status.doubted
    ]
    fields = [
        (
            "❓ Unconfirmed records",
            lines(
                *doubted, "An operator can check one with `/service entry`." if doubted else None
            ),
        ),
        ("Channels", lines(*channels)),
        _last_day(status.last_day),
        *_last_month(status.usage),
    ]
    gone = any(channel.gone for channel in status.channels)
    return card(
        embed("Status of this server", text, fields, colour=WARNING if troubled else GOOD),
        rows=[[Button("Remove the channels that are gone", action(Act.DROP_GONE))]] if gone else [],
    )


def usage_plot(usage: Usage) -> Days | None:
    used = {x.of: x for x in usage.by_day}
    days = [used.get(ago, Use(ago, 0, 0, 0)) for ago in reversed(range(USAGE_DAYS))]
    done, failed = [x.runs - x.failed for x in days], [x.failed for x in days]
    return Days(done=done, failed=failed, members=[x.members for x in days]) if used else None


def confirmation(question: str, act: Act, *arguments: object) -> Card:
    confirm = Button("Confirm", action(act, *arguments), discord.ButtonStyle.danger)
    return card(content=question, rows=[[confirm, DISMISS]])


def _remarks(remarks: Sequence[SyncRemark]) -> str:
    # Those with one reason share a line, and the commonest reason comes last.
    names: dict[str, list[str]] = {}
    for remark in remarks:
        names.setdefault(remark.reason or remark.error, []).append(remark.name)
    ordered = sorted(names.items(), key=lambda group: len(group[1]))
    return lines(*(f"{escape(', '.join(x), 250)}: {escape(why, 250)}" for why, x in ordered))


def _visibility_text(report: SyncReport, boards: Sequence[Board], wanted: Visibility | None) -> str:
    """Says who sees each now, since a sync sets the visibility of new leaderboards alone."""
    now = {board.name: "closed" if board.closed else "public" for board in boards}
    touched = [*report.created, *report.updated, *(x.name for x in report.skipped)]
    others = [name for name in touched if wanted and now.get(name, wanted) != wanted]
    new = {now.get(name) for name in report.created}
    return lines(
        "The new leaderboards are public." if new == {"public"} else None,
        "The new leaderboards are closed: see `/service invite`." if new == {"closed"} else None,
        f"⚠️ **Not {wanted}:** {escape(', '.join(others), 300)}. The visibility applies only to "
        f"new leaderboards."
        if others
        else None,
    )


def sync_card(
    report: SyncReport,
    *,
    forced: bool,
    boards: Sequence[Board],
    visibility: Visibility | None,
) -> Card:
    fields = [
        (f"Created ({len(report.created)})", escape(", ".join(report.created), 700) or "None"),
        (f"Updated ({len(report.updated)})", escape(", ".join(report.updated), 700) or "None"),
        (f"Skipped ({len(report.skipped)})", _remarks(report.skipped) or "None"),
        (f"Failed ({len(report.errors)})", _remarks(report.errors) or "None"),
    ]
    hint = "A task whose evaluator or benchmarks changed is skipped unless you set `force`."
    colour = BAD if report.errors else GOOD
    text = lines(_visibility_text(report, boards, visibility), None if forced else hint)
    reply = card(embed("Sync", text, fields, colour=colour))
    if sum(len(value) for _, value in fields) < _SHORT_SYNC:
        return reply
    return reply.with_files(Attachment("sync.json", report.model_dump_json(indent=2).encode()))


def _readable(value: object) -> object:
    # The service gives a duration as ISO 8601 does, such as PT2M10S.
    if isinstance(value, str) and value.lstrip("-").startswith("P"):
        with contextlib.suppress(ValueError):
            seconds = TypeAdapter(timedelta).validate_python(value).total_seconds()
            return f"−{elapsed(-seconds)}" if seconds < 0 else elapsed(seconds)
    return value


def stats_card(stats: Mapping[str, object]) -> Card:
    """Shows the service's figures, which it names NAME.RUNNER for a runner."""
    groups: dict[str, list[str]] = {"": []}
    for key, value in stats.items():
        name, _, runner = key.partition(".")
        label = _STAT_NAMES.get(name) or name.removeprefix("num_").replace("_", " ")
        row = f"{label}: {_readable(value)}"
        groups.setdefault(runner, []).append(one_line(row, 60))
    fields = [
        (escape(runner, 40) or "In all", block(rows)) for runner, rows in groups.items() if rows
    ]
    return card(embed("Popcorn service", "" if fields else "It has no statistics yet.", fields))


def _listing(title: str, said: str, rows: Sequence[str], plain_rows: Sequence[str]) -> Card:
    if len(rows) <= _ROWS:
        return card(embed(title, lines(said, *rows)))
    whole = Attachment(_FILE, "".join(f"{row}\n" for row in plain_rows).encode())
    return card(embed(title, lines(said, f"They are in {code(_FILE)}."))).with_files(whole)


def new_invites_card(boards: Sequence[Board], codes: Sequence[str]) -> Card:
    public = escape(", ".join(board.name for board in boards if not board.closed), 300)
    said = lines(
        f"Each code lets one account into {escape(', '.join(x.name for x in boards), 500)}, "
        "through `/leaderboard join`.",
        public and f"⚠️ Public, so nobody needs an invite: {public}",
    )
    return _listing(counted(len(codes), "new invite"), said, [code(x, 100) for x in codes], codes)


def _use(invite: Invite) -> str:
    if not invite.user_id:
        return "unused"
    return joined("used by", one_line(invite.user_name, 40), f"({invite.user_id[:40]})", by=" ")


def invites_card(board: str, invites: Sequence[Invite]) -> Card:
    used = sum(bool(invite.user_id) for invite in invites)
    said = f"{counted(len(invites), 'invite')}, {used:,} used."
    return _listing(
        f"Invites to {escape(board, 70)}",
        said if invites else "There are no invites. `/service invite create` makes some.",
        [joined(code(x.code, 100), escape(_use(x))) for x in invites],
        [f"{x.code}\t{_use(x)}" for x in invites],
    )


def _allowance(per_hour: int | None) -> str:
    if per_hour is None:
        return "No limit"
    return f"{per_hour:,} an hour for each member" if per_hour else NONE_ALLOWED


def limits_card(board: str, limits: Mapping[str, int]) -> Card:
    fields = [(what.capitalize(), _allowance(limits.get(key))) for key, what in COUNTED.items()]
    return card(embed(f"Hourly limits of {escape(board, 70)}", "", fields))
