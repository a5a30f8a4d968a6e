"""A strict stand-in for Discord's REST API v10 and gateway, for testing a bot as a black box.

It listens on a free port of 127.0.0.1 and needs only aiohttp and Python 3.11. Start the bot as
a separate process with `d.env`, or in the same one with those settings.

    async with Discord() as d:
        bot = await asyncio.create_subprocess_exec(..., env=os.environ | d.env)
        await d.ready()
        ada, channel = d.member("ada"), d.channel("competition")
        i = await d.slash(ada, channel, "profile", file=File("kernel.py", b"..."))
        report = await d.wait_for(ada, lambda m: "report.zip" in m.files)
        assert report not in d.visible_to(d.member("bob"))
        assert not d.violations

The world
    One guild (`d.guild_id`) with `d.channel(name)` for competition, general and announcements.
    `d.member(name, upload_limit=None)` joins on first use; the limit stands for Nitro.
    `d.moderator` has Manage Guild through `d.moderator_role`. `d.owner` may do anything and so
    sees private threads. `d.bot` has a member's permissions, which include Mention Everyone and
    creating threads but not Manage Threads. Also `d.dm(user)`, `d.threads`, `d.interactions`
    and `d.commands` (top-level name -> synced JSON, global and guild together).
    `await d.ready(timeout)` waits for a live connection and commands, synced now or earlier.
    Privileged intents are refused unless you pass `Discord(privileged_intents=True)`.

What people do
    await d.slash(user, channel, "admin pause", force=False, **options)
    await d.click(user, message, label_contains)
    await d.select(user, message, *values)       by value or label, or users and channels
    await d.submit(user, i.modal, *values)       in order; None keeps what was filled in
    await d.autocomplete(user, channel, command, focused, **options) -> [{"name", "value"}]

    The first four return an `Interaction` once it is acknowledged, or after 3 s with
    `.ack_seconds` None. It has `.messages`, `.text`, `.original` and `.modal`. Input that a
    client would not send raises `ScenarioError`. `force=True` reaches a command that
    default_member_permissions hides, as an administrator's override would. An option of the
    bot's that is itself called force is written `force_`, and one called a-b is written `a_b`.

What people see
    `d.visible_to(user)`, `await d.wait_for(user, predicate, timeout)` (one message, old or new),
    `await d.until(condition, timeout)`. A `Message` changes in place when edited. It has `.text`,
    `.versions` (every text it had), `.content`, `.embeds`, `.files`, `.buttons`, `.selects`,
    `.channel`, `.ephemeral`, `.loading`, `.deleted`, `.created` and `.edited`.
    `.pinged` holds the users notified when it was created, plus the string "everyone" and any
    `Role` that was pinged. An edit notifies nobody, nor does the answer that replaces "thinking".
    `.mentioned` holds the mentions that count in the present text, edits included.

The record
    `d.violations`: the bot's own mistakes, such as a broken limit, an unknown route, no
    acknowledgement from a connected bot, or a picture that is referenced but not attached.
    `d.refusals`: errors that a correct bot meets too, such as a missing permission, closed DMs,
    an expired token, or something deleted or archived. Injected faults go into neither.
    `d.requests`: every request, with `.method`, `.path`, `.json`, `.files`, `.status`, `.code`.

Faults
    d.fail(method, path_regex, status, times=1, after_commit=False, retry_after=0.25, code=0)
        The regex is searched in paths such as /channels/1/messages or /attachments/1. Status
        `DROP` or None cuts the connection. With `after_commit` the request takes effect first.
    d.on_request(callback, after_commit=False)
        The request waits while the callback, plain or async, runs. It is then carried out even
        if the callback killed the bot, unless the callback also scheduled a fault for it.
    d.deny(channel, "attach_files", ..., user=None) and d.allow(...), for the bot by default
    d.close_dms(user), d.archive(thread, locked=False), d.delete(message_or_thread)
    d.expire_tokens(), d.expire_attachments(), d.forget_nonces(): for all that exist so far
    d.upload_limit = size, d.limit_request_size(size), d.limit_global_rate(50) (off by default)
    await d.drop_gateway(resumable=True), counted in `d.gateway.resumes` and `.identifies`

Where Discord's documents are silent, the stand-in assumes
    A nonce lasts 120 s. A mention in a code block counts. Mentioning a user or role in a thread
    adds them to it. An interaction reopens an archived thread. Embeds without Embed Links get
    50013. Interaction responses ignore channel permissions. HTTP statuses follow common reports.

Not modelled
    Per-route rate limits, the caps on active threads and daily command creations, automatic
    archiving, Markdown, file name clean-up, messages by people, system messages, context menus,
    reactions, pins, polls and ordinary webhooks. Error 50035 names only the first bad field.
"""

from .errors import ScenarioError
from .faults import DROP, Fault
from .model import (
    EVERYONE,
    Button,
    Channel,
    File,
    Interaction,
    Message,
    Modal,
    Request,
    Role,
    User,
    Violation,
)
from .scenario import Discord

__all__ = [
    "DROP",
    "EVERYONE",
    "Button",
    "Channel",
    "Discord",
    "Fault",
    "File",
    "Interaction",
    "Message",
    "Modal",
    "Request",
    "Role",
    "ScenarioError",
    "User",
    "Violation",
]
