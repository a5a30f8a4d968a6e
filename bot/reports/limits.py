"""How much of an untrusted file is read."""

MAX_UPLOAD_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_ENTRIES = 10_000
MAX_REPORTS = 25  # in one archive: as many as a Discord menu holds
