"""Why a run failed. The values are stored, and label the metrics, so they never change."""

from enum import StrEnum, auto


class Cause(StrEnum):
    # It never started.
    CANCELLED = auto()
    NEEDS_PROBE = auto()

    # The service, or the bot, would not take it.
    NOT_LINKED = auto()
    STALE_ID = auto()
    BANNED = auto()
    CLOSED = auto()
    DEADLINE = auto()
    STOPPED = auto()
    RATE_LIMIT = auto()
    KERNELGUARD = auto()
    FILE_NAME = auto()
    UNKNOWN_LEADERBOARD = auto()
    BAD_SHAPE = auto()
    DIRECTIVE = auto()
    REFUSED = auto()
    OPTION_NOT_OFFERED = auto()
    NO_BREV = auto()
    PROBE_OFF = auto()

    # The member's code failed.
    COMPILE_ERROR = auto()
    SYNTAX_ERROR = auto()
    EXCEPTION = auto()
    ILLEGAL_ACCESS = auto()
    CUDA_ERROR = auto()
    CRASH = auto()
    TIMEOUT = auto()
    WRONG_RESULT = auto()
    VALIDATION = auto()
    FLAGGED = auto()
    NO_LOG = auto()

    # It ran, and left nothing to show.
    NO_NVTX = auto()
    NO_LAUNCH = auto()
    NO_MATCH = auto()
    NO_TRACE = auto()
    NO_RESULT = auto()
    TOO_LARGE = auto()
    UNREADABLE = auto()

    # The service failed.
    UNREACHABLE = auto()
    LOST = auto()
    STRANDED = auto()
    DELETED = auto()
    MOVED = auto()
    SERVICE_FAULT = auto()
    EVALUATOR_FAULT = auto()
    NO_PROFILE_MODE = auto()
    PROFILER_FAULT = auto()
    BREV_FAILED = auto()
    NO_DOWNLOAD = auto()

    # The bot failed.
    DISK_FULL = auto()
    BOT_FAULT = auto()
    ERROR = auto()
    RESTORED = auto()
