"""What the bot needs to be allowed in a channel, and who else can read its private threads."""

import contextlib
from collections.abc import Collection

import discord

THREAD_PERMISSIONS = discord.Permissions(
    view_channel=True,
    create_private_threads=True,
    send_messages_in_threads=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
)
CHANNEL_PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
)
NEEDED_PERMISSIONS = THREAD_PERMISSIONS | CHANNEL_PERMISSIONS


def lacking_permissions(
    channel: discord.abc.GuildChannel, needed: discord.Permissions
) -> discord.Permissions:
    if channel.guild.me is None:  # the server has yet to arrive over the gateway
        return discord.Permissions.none()
    return needed & ~channel.permissions_for(channel.guild.me)


def missing_permissions(
    channel: discord.abc.GuildChannel, needed: discord.Permissions
) -> list[str]:
    """By the names that Discord shows."""
    lacking = lacking_permissions(channel, needed)
    return [name.replace("_", " ").title() for name, lacks in lacking if lacks]


def can_have_private_threads(channel: object) -> bool:
    return isinstance(channel, discord.TextChannel) and not channel.is_news()


def can_read(parent: discord.TextChannel, member: discord.Member) -> bool:
    permissions = parent.permissions_for(member)
    return permissions.view_channel and permissions.read_message_history


def _moderates(role: discord.Role, moderator_roles: Collection[int]) -> bool:
    is_named, rights = role.id in moderator_roles, role.permissions
    return not role.is_default() and (is_named or rights.manage_guild or rights.administrator)


async def outsiders(
    parent: discord.TextChannel, bot_id: int, moderator_roles: Collection[int]
) -> list[discord.Role | discord.Member]:
    """Those who can read every private thread of the channel, and are not the server's moderators.

    A role counts even if it cannot view the channel, since its holders may through another.
    """
    guild = parent.guild

    def manages_threads(role: discord.Role) -> bool:
        # Where @everyone has the right, naming each role that inherits it would not help.
        own, common = (parent.overwrites_for(x).manage_threads for x in (role, guild.default_role))
        granted = role.permissions.manage_threads and common is not False
        return role.permissions.administrator or (granted if own is None else own)

    found: list[discord.Role | discord.Member] = [
        role
        for role in guild.roles
        if manages_threads(role)
        and not _moderates(role, moderator_roles)
        and not (role.tags and role.tags.bot_id == bot_id)
    ]
    for target, overwrite in parent.overwrites.items():
        is_other_member = target.id not in (bot_id, guild.owner_id) and not guild.get_role(
            target.id
        )
        if overwrite.manage_threads and is_other_member:
            with contextlib.suppress(discord.NotFound):  # they have left
                member = await guild.fetch_member(target.id)
                if not any(_moderates(role, moderator_roles) for role in member.roles):
                    found.append(member)
    return found
