"""The two ways in which dgm gives up. A variant's fault is neither: it is a failed attempt."""


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the fix."""


class RunError(RuntimeError):
    """The run could not go on. Nothing finished is lost, and it can be resumed."""
