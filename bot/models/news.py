"""What an announcement says. It is stored until Discord has it."""

from typing import Literal

from pydantic import BaseModel

ItemKind = Literal["standings", "new", "day", "hour", "podium"]


class Standing(BaseModel):
    submission_id: int
    user_id: str
    name: str
    seconds: float


class Move(BaseModel):
    """A change in the top three.

    `record` beats the time in first place, `climb` is any other better place, `removed` is an
    entry that is no longer listed, and `restored` one that is listed again.
    """

    kind: Literal["record", "climb", "removed", "restored"]
    entry: Standing
    place: int
    passed: Standing | None = None


class Item(BaseModel):
    kind: ItemKind
    board: str
    gpus: list[str]
    deadline: float
    moves: list[Move] = []
    top: list[Standing] = []


class News(BaseModel):
    items: list[Item]
