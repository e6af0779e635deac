"""Why a part of a refresh failed, in words for an admin."""


class Failure(Exception):
    """Its text is stored and shown, so it is always our own: AWS's messages can quote credentials."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(message)
        self.code, self.message, self.fix = code, message, fix
