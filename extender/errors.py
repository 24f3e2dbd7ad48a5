"""Failures that a user can act on. The command line prints each as one line, with no traceback."""


class ExtenderError(Exception):
    """The message names the cause."""


class ConfigError(ExtenderError):
    """The config file cannot be used."""


class ApiError(ExtenderError):
    """The API server refused a call or, with status 0, gave no usable answer."""

    def __init__(
        self, message: str, status: int = 0, causes: tuple[str, ...] = (), retry_after: float = 0.0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.causes = causes
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        """The trouble is the server's, and not this call's."""
        return self.status in (0, 429) or self.status >= 500
