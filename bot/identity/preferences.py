"""What a member has chosen."""

from bot.store.members import Members


class Preferences:
    def __init__(self, members: Members) -> None:
        self._members = members

    async def deliver_by_dm(self, member_id: int, wants_dm: bool) -> None:
        await self._members.set_wants_dm(member_id, wants_dm)
