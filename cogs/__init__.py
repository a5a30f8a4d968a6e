"""Slash commands, buttons and menus. Each checks, calls one service and replies."""

from cogs.account import Account
from cogs.admin import Admin
from cogs.base import Cog
from cogs.help import Help
from cogs.leaderboard import Leaderboard
from cogs.profile import Profile
from cogs.results import Results
from cogs.runs import Runs
from cogs.service import Service
from cogs.submissions import Submissions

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
