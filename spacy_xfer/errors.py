"""The error that users can act on."""


class InputError(ValueError):
    """A file, option or setting cannot be used. The message names the cause."""
