"""The one way in: every command and button that starts a run calls `admit`."""

import asyncio
import contextlib
import hashlib
import logging
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import discord
import httpx
import tenacity

from bot.delivery.requests import ANY_FAULT
from bot.errors import MarkupError, MemberError
from bot.models.outcomes import Outcome, RunFailed
from bot.models.runs import Origin, Request, Run, RunKind
from bot.popcorn.errors import NOT_LINKED
from bot.popcorn.source import MAX_SAVED_BYTES, SUFFIXES, too_big
from bot.popcorn.transport import spool
from bot.render.messages.heading import PROBE_NOTES
from bot.render.messages.runs import THREAD_NOTICE, waits_in_runs
from bot.render.text import escape, lines, moment, one_line
from bot.reports.limits import MAX_UPLOAD_BYTES
from bot.runs.execution import Admitted, Job
from bot.runs.preparation import NEEDS_PROBE, Defaults, Preparer, ProbeNeeded, probed_file
from bot.runs.scheduler import Scheduler
from bot.settings import Settings
from bot.store.files import PROBED_SOURCE, SOURCE, write_durably
from bot.store.rules import GuildRules, Rules
from bot.store.store import Store
from bot.units import counted, size_and_limit
from bot.wording import DISCORD, worded
from bot.workers.pool import LARGE_TEXT_BYTES, Workers
from bot.workers.process import Call

log = logging.getLogger(__name__)

NOT_SERVED = "This bot is not set up for this server. Ask its operator to add the server."

_REPEAT = "You already sent this file with these options, so no second run was started."

_DOWNLOAD_ERRORS = (*ANY_FAULT, httpx.HTTPError)


def _because(reason: str) -> str | None:
    return f"Reason: {escape(reason, 500)}" if reason else None


class ServerRules:
    def __init__(self, settings: Settings, rules: Rules) -> None:
        self._settings, self._rules = settings, rules

    async def check_channel(self, origin: Origin) -> GuildRules:
        if not self._settings.serves(origin.guild_id):
            raise MemberError(NOT_SERVED)
        rules = await self._rules.of(origin.guild_id)
        if rules.channels and origin.channel_id not in rules.channels:
            channels = ", ".join(f"<#{channel}>" for channel in list(rules.channels)[:20])
            raise MarkupError(f"The bot does not serve this channel. Use {channels}.")
        return rules

    async def check_member(self, origin: Origin) -> GuildRules:
        rules = await self.check_channel(origin)
        if (reason := await self._rules.block_reason(origin)) is not None:
            said = "A moderator has blocked you from using the bot here. Ask them about it."
            raise MarkupError(lines(said, _because(reason)))
        return rules

    async def check_start(self, origin: Origin) -> GuildRules:
        rules = await self.check_member(origin)
        if rules.pause_reason is not None:
            said = "The moderators have paused new runs. Try again later."
            raise MarkupError(lines(said, _because(rules.pause_reason)))
        return rules

    async def check_quota(self, origin: Origin, rules: GuildRules, runs: int = 1) -> None:
        if not rules.quota:
            return
        quota = f"this server's quota of {counted(rules.quota, 'run')} an hour"
        if runs > rules.quota:
            raise MarkupError(f"This needs {runs} runs, which is over {quota}.")
        if free_at := await self._rules.quota_frees_at(origin, rules.quota - runs + 1):
            said = (
                "You have used" if runs == 1 else f"This needs {runs} runs, and fewer are left in"
            )
            raise MarkupError(f"{said} {quota}. Come back {moment(free_at + 1)}.")


@dataclass(frozen=True)
class Upload:
    name: str
    size: int
    save: Callable[[Path], Awaitable[None]]  # durably


class Admission:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        rules: ServerRules,
        preparer: Preparer,
        jobs: Scheduler,
    ) -> None:
        self._settings, self._store, self._rules = settings, store, rules
        self._preparer, self._jobs = preparer, jobs
        self._locks = weakref.WeakValueDictionary[object, asyncio.Lock]()
        self._commands = weakref.WeakSet[asyncio.Task[object]]()

    @property
    def is_closing(self) -> bool:
        return self._jobs.closing

    @contextlib.asynccontextmanager
    async def shut_for(self, member_id: int) -> AsyncIterator[None]:
        """Waits for the member's admissions under way, and holds up later ones."""
        async with contextlib.AsyncExitStack() as held:
            for kind in get_args(RunKind):
                await held.enter_async_context(self._lock(member_id, kind))
            yield

    async def finish(self, seconds: float) -> None:
        """Waits until every command that is being admitted has been answered."""
        if self._commands:
            await asyncio.wait(self._commands, timeout=seconds)

    async def admit(
        self, origin: Origin, asked: Request, upload: Upload, *, remember: bool = True
    ) -> Admitted:
        """Stores a run with its file, and queues it.

        With `remember`, a wish for or against the probe holds for the member's later runs too.
        """
        if command := asyncio.current_task():
            self._commands.add(command)
        # A member's runs keep the order in which they were asked for, whichever file comes first.
        async with self._lock(origin.member_id, asked.kind):
            return await self._admit(origin, asked, upload, remember)

    async def default_leaderboard(self, origin: Origin) -> str | None:
        """Returns the leaderboard for a file that names none."""
        of_channel = (await self._store.rules.of(origin.guild_id)).channels.get(origin.channel_id)
        return of_channel or (await self._store.members.get(origin.member_id)).last_leaderboard

    def _lock(self, *key: object) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def _admit(
        self, origin: Origin, asked: Request, upload: Upload, remember: bool
    ) -> Admitted:
        if self._jobs.closing:
            raise MemberError("The bot is restarting. Send the file again in a minute.")
        rules = await self._rules.check_start(origin)
        member = await self._store.members.get(origin.member_id)
        if asked.kind == "analyze":
            _check_upload_size(upload.size)
            await self._rules.check_quota(origin, rules)  # before a long download
        else:
            self._check_source(asked, upload, linked=member.cli_id is not None)
        if remember and asked.probe is not None and (self._settings.probe or not asked.probe):
            await self._store.members.set_wants_probe(origin.member_id, asked.probe)

        path = self._store.files.new_run_folder(upload.size, origin.member_id) / SOURCE
        notes: list[str]
        stored = needs_probe = False
        try:
            await upload.save(path)
            if asked.kind == "analyze":
                request, notes = Request(kind="analyze", file_name=one_line(upload.name, 80)), []
            else:
                defaults = Defaults(rules.channels.get(origin.channel_id), member.last_leaderboard)
                wants_probe = member.wants_probe if asked.probe is None else asked.probe
                prepared = await self._preparer.prepare(
                    asked, upload.name, path.parent, defaults, wants_probe=wants_probe
                )
                request, needs_probe = prepared.request, prepared.needs_probe
                notes = [worded(note, DISCORD) for note in prepared.notes]
                notes += PROBE_NOTES if asked.probe and request.probe else []
            digest = await asyncio.to_thread(_digest, request, path)
            async with self._lock(origin.member_id):  # the quota is one for all kinds
                # A run that another server's pause holds up stands in for no other.
                jobs = [
                    x
                    for x in self._jobs.unended_of(origin.member_id)
                    if not self._jobs.is_paused(x)
                ]
                if same := next((job for job in jobs if job.run.digest == digest), None):
                    return Admitted(same, [_REPEAT])
                self._check_queue_length(request, jobs)
                await self._rules.check_quota(origin, await self._rules.check_start(origin))
                size = sum(file.stat().st_size for file in path.parent.iterdir())
                run_facts = origin, request, digest, path.parent.name, size
                if needs_probe:
                    run = await self._store.runs.add(*run_facts, held=True)
                    stored = True
                    await self._store.outcomes.conclude(
                        run,
                        Outcome(failure=NEEDS_PROBE),
                        summary=NEEDS_PROBE.title,
                        stored_bytes=size,
                        deliver=False,
                    )
                    raise ProbeNeeded(run)
                tell = not member.told_of_threads and not member.wants_dm
                await self._store.members.note_run(
                    origin.member_id,
                    request.leaderboard or member.last_leaderboard,
                    told=member.told_of_threads or tell,
                )
                notes += [THREAD_NOTICE] if tell else []
                if unseen := await self._store.runs.latest_parked(origin.member_id):
                    notes.append(f"Run {unseen} has ended. {waits_in_runs(unseen)}")
                run = await self._store.runs.add(*run_facts)
                stored = True
                return Admitted(self._jobs.enqueue(run), notes)
        finally:
            if not stored:
                await self._store.files.remove(path.parent.name)

    def _check_source(self, asked: Request, upload: Upload, *, linked: bool) -> None:
        if not linked:
            raise RunFailed(NOT_LINKED)
        self._preparer.check_provider(asked)
        if upload.size > MAX_SAVED_BYTES:
            raise too_big(upload.size)

    def _check_queue_length(self, request: Request, jobs: list[Job]) -> None:
        # Only Popcorn's own limit may turn a ranked entry away.
        most = self._settings.max_waiting
        alike = [
            job
            for job in jobs
            if job.run.request.kind == request.kind and job.run.request.mode != "ranked"
        ]
        is_full = len(alike) > most or sum(job.waiting for job in alike) >= most
        if is_full and request.mode != "ranked":
            raise MemberError(
                f"You already have {len(alike)} unfinished runs of this kind, and the limit is one "
                f"running and {most} waiting. Wait for a result, or use /cancel."
            )


def _check_upload_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        sent, limit = size_and_limit(size, MAX_UPLOAD_BYTES)
        raise MemberError(
            f"The file is too large: {sent}, and the limit is {limit}. Zip it, or capture less."
        )


def _digest(request: Request, path: Path) -> str:
    options = request.model_dump_json(exclude={"file_name"}).encode()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(options)).hexdigest()


def attached(message: discord.Message, command: str, *, is_source: bool) -> discord.Attachment:
    """Returns a message's one file, or among several the one that is a kernel or is none."""
    files = [x for x in message.attachments if not x.width] or message.attachments  # pictures
    if len(files) > 1:
        files = [x for x in files if x.filename.lower().endswith(SUFFIXES) == is_source] or files
    if len(files) == 1:
        return files[0]
    said = f"That message has {counted(len(files), 'file') if files else 'no file'}."
    raise MemberError(said, f"Attach the one that you mean to {command}.")


class Attachments:
    def __init__(self, store: Store, http: httpx.AsyncClient, workers: Workers) -> None:
        self._store, self._http, self._workers = store, http, workers
        self.largest_in_memory = 4 << 20  # a larger file goes straight to disk

    def fresh(self, attachment: discord.Attachment) -> Upload:
        async def save(path: Path) -> None:
            try:
                await self._download(attachment, path)
            except _DOWNLOAD_ERRORS as error:
                log.warning("An attachment's download failed: %s", type(error).__name__)
                raise MemberError(
                    "The file could not be downloaded from Discord. Attach it again."
                ) from None

        return Upload(attachment.filename, attachment.size, save)

    def stored(self, run: Run) -> Upload:
        data = self.kept(run, SOURCE)
        return Upload(run.request.file_name, len(data), lambda path: write_durably(path, data))

    async def probed(self, run: Run) -> bytes:
        """Returns the file as it was sent with the probe, or else as it would be."""
        if run.request.probe:
            return self.kept(run, PROBED_SOURCE)
        text = self.kept(run, SOURCE).decode()
        call = Call(probed_file, text, run.request)
        return (await self._workers.text(call, heavy=len(text) > LARGE_TEXT_BYTES)).encode()

    def kept(self, run: Run, name: str) -> bytes:
        if not (path := self._store.kept_file(run, name)):
            raise MemberError("That run's file is no longer kept. Attach it with New version.")
        return path.read_bytes()

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_DOWNLOAD_ERRORS),
        wait=tenacity.wait_exponential(0.5, exp_base=4),
        stop=tenacity.stop_after_attempt(3),
        reraise=True,
    )
    async def _download(self, attachment: discord.Attachment, path: Path) -> None:
        if attachment.size <= self.largest_in_memory:
            await write_durably(path, await attachment.read())
        else:
            async with self._http.stream("GET", attachment.url) as response:
                await spool(response.raise_for_status(), path)
