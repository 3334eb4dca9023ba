"""The package's one exception."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the cure."""
