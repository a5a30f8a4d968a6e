"""What a run is waiting for, in words."""

from bot.models.runs import Note
from bot.units import counted

_NOTES = {
    "outage": "The service is not answering. Your run is safe, and the bot keeps trying until it "
    "is back.",
    "no room": "The bot's disk is full. Your run is safe, and continues once there is space.",
    "searching": "The reply was lost. The bot is looking for the submission on Popcorn, and sends "
    "it again if it is not there.",
    "unsure": "The reply was lost and Popcorn is not answering, so the bot cannot tell yet whether "
    "the file arrived. It keeps looking, and sends it again if it did not.",
    "pending": "Popcorn has accepted the file, which is waiting for a free worker.",
    "accepted": "Popcorn has accepted the file.",
}


def note_text(note: Note | None) -> str | None:
    if note is None:
        return None
    if note.kind == "brev queue":
        return f"Brev has the file, at position {note.count} in its queue."
    if note.kind == "accepted" and note.count:
        return f"{_NOTES[note.kind]} Its runner's queue held {counted(note.count, 'job')} then."
    return _NOTES[note.kind]
