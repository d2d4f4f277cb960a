"""The one error that bad input raises."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class NuOutOfRange(InputError):
    """A ν for which these data have no model. A search passes over it."""
