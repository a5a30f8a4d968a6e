"""Replies of many shapes, made from recorded ones."""

import base64

from bot.popcorn.boards import read_board
from bot.popcorn.streams import ListSplitter
from tests.standins.popcorn_standin import event
from tests.support import recordings


def chunks_with(zips):
    """A reply with these zips for its shapes. Each is a chunk, and so is the text between."""
    reply = recordings.last_event("hosted_tensor")
    result = reply["results"][0]
    run = result["runs"]["profile.2"]
    run["profile"]["trace"] = "<trace>"
    result["runs"] = {f"profile.{n}": run for n in range(len(zips))}
    *heads, tail = event("result", reply).split(b"<trace>")
    traces = {archive: base64.b64encode(archive) for archive in set(zips)}
    return [
        *(x for head, each in zip(heads, zips, strict=True) for x in (head, traces[each])),
        tail,
    ]


def reply_with(zips):
    return b"".join(chunks_with(zips))


async def streamed(chunks):
    for chunk in chunks:
        yield chunk


def parse_boards(body):
    """The leaderboards of a whole reply, as the client reads them while it arrives."""
    splitter = ListSplitter()
    items = splitter.feed(body)
    splitter.finish()
    return [board for board in map(read_board, items) if board]
