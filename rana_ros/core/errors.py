"""The errors that users are meant to read."""


class RanaError(Exception):
    """Bad input or a missing part. The message is one line: the cause, then what to do."""


class ReplyError(RanaError):
    """A language model gave no reply in the form that was asked for, however often it was tried."""
