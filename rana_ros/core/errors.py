"""The one error that users are meant to read."""


class RanaError(Exception):
    """Bad input or a missing part. The message is one line: the cause, then what to do."""
