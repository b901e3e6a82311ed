"""The errors that reach the user as a message rather than a traceback."""


class DarkforestError(Exception):
    """The work failed. The message names the cause and the cure."""

    exit_status = 1


class InputError(DarkforestError):
    """The user's settings, files or command are wrong."""

    exit_status = 2
