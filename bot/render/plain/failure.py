"""What Discord and the terminal alike say of a run that went wrong."""

from bot.models.causes import Cause

RESENT = "The connection was lost on the first try, so the file was sent once more."
MAYBE_THE_PROBE = (
    *(Cause.KERNELGUARD, Cause.REFUSED, Cause.TIMEOUT, Cause.CRASH, Cause.EXCEPTION),
    *(Cause.ILLEGAL_ACCESS, Cause.CUDA_ERROR, Cause.NO_LAUNCH, Cause.NO_RESULT),
)
