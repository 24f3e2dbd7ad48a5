"""TLS that several threads can use at once."""

import ssl
from collections.abc import Callable
from typing import Any, Self

from extender.errors import ExtenderError


class ContextPerConnection(ssl.SSLContext):
    """Stands in for the context that `make` returns, and has a new one made for each connection.

    urllib3 changes a pool's context whenever it connects, and OpenSSL corrupts its memory if another thread
    uses that context meanwhile. A new context also trusts an authority that has been rotated.
    """

    _make: Callable[[], ssl.SSLContext]

    def __new__(cls, make: Callable[[], ssl.SSLContext]) -> Self:
        make()  # so that a bad certificate is reported at once
        context = super().__new__(cls, ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False  # or urllib3 could not switch verification off here
        context._make = make
        return context

    def load_verify_locations(self, *arguments: Any, **options: Any) -> None:
        """It is `make` that loads the authorities."""

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        return self._new_context().wrap_socket(*arguments, **options)

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return self._new_context().wrap_bio(*arguments, **options)

    def _new_context(self) -> ssl.SSLContext:
        try:
            return self._make()
        except ExtenderError as error:
            raise OSError(str(error)) from error  # it fails this connection, which is tried again
