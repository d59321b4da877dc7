"""The one error that the command line shows as a sentence, without a traceback."""


class UserError(Exception):
    """Something that the user can fix. The message names the cause."""
