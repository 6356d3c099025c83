"""The errors that users may see. Each message says what, where, and what to do."""


class WhatwhereError(Exception):
    """A job could not be done. The command prints the message and exits with 1."""


class UsageError(WhatwhereError):
    """A wrong option or setting. The command exits with 2."""


class PictureError(WhatwhereError):
    """One picture could not be read. Jobs skip and list it, unless they are strict."""

    def __init__(self, reason: str, place: object = None) -> None:
        super().__init__(reason if place is None else f"{place}: {reason}")
        self.reason = reason
