"""The one kind of error whose text may be shown."""


class MemberError(Exception):
    """Its text names the cause and the next step, and holds no secret.

    The text is plain: whoever shows it does the escaping.
    """
