"""What can go wrong in a sandbox that is not the variant's doing."""


class MachineFault(Exception):
    """The machine or a service failed, as when a daemon is gone or a disk is full."""


class Unavailable(Exception):
    """A sandbox cannot be used on this machine. The message says why, and how to get it."""


class Cancelled(Exception):
    """The command was ended because its caller no longer wants the result."""
