"""Slash commands, buttons and menus. Each checks, calls one service and replies."""

from cogs.account import Account, Help
from cogs.admin import Admin
from cogs.base import Cog
from cogs.leaderboard import Leaderboard
from cogs.profile import Profile
from cogs.results import Results
from cogs.runs import Runs, Submissions
from cogs.service import Service

COGS: list[type[Cog]] = [
    Help,
    Account,
    Profile,
    Runs,
    Results,
    Submissions,
    Leaderboard,
    Admin,
    Service,
]
