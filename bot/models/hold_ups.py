"""What a member is told while something holds up their run, and those queued behind it."""

OUTAGE = (
    "The service is not answering. Your run is safe, and the bot keeps trying until it is back."
)
NO_ROOM = "The bot's disk is full. Your run is safe, and continues once there is space."
HOLD_UPS = (OUTAGE, NO_ROOM)
