"""What the bot needs to be allowed in a channel."""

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
