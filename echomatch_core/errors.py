"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something is wrong with what the user gave: the message names it, the cause and any remedy."""
