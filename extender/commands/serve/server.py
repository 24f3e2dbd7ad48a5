"""gunicorn with one worker, because pending placements must live in one process."""

import logging
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

from flask import Flask
from gunicorn import glogging, util
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker

_THREADS = 64
_REQUEST_SECONDS = 10.0
_LINGER_MILLISECONDS = 50


class _Worker(ThreadWorker):  # type: ignore[misc]
    """Keeps a busy connection on its thread, and cuts off clients that stall."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._deadlines: dict[Any, float] = {}

    def get_thread_pool(self) -> ThreadPoolExecutor:
        """Filled at once. It never shrinks, so it would otherwise grow with every backlog."""
        pool, all_started = ThreadPoolExecutor(_THREADS), threading.Barrier(_THREADS)
        for _ in range(_THREADS):
            pool.submit(all_started.wait, _REQUEST_SECONDS)
        return pool

    def handle(self, conn: Any) -> Any:
        try:
            while True:
                self._deadlines[conn] = time.monotonic() + _REQUEST_SECONDS
                keep_alive = super().handle(conn)
                if keep_alive is not True or not self._next_request_is_near(conn.sock):
                    break
            if keep_alive is False:
                _hang_up(conn.sock)
            return keep_alive
        finally:
            del self._deadlines[conn]

    def notify(self) -> None:
        """Called by the main loop at least once a second."""
        super().notify()
        for conn, deadline in list(self._deadlines.items()):
            if time.monotonic() > deadline:
                with suppress(OSError):
                    conn.sock.shutdown(socket.SHUT_RDWR)

    def _next_request_is_near(self, connection: socket.socket) -> bool:
        """The scheduler calls back to back, and the way round through the main loop costs two hand-overs."""
        if not self.alive or len(self._deadlines) > _THREADS // 2:
            return False
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        return bool(poll.poll(_LINGER_MILLISECONDS))


def _hang_up(connection: socket.socket) -> None:
    """Wait for the client's end here, or the main loop would, and accept nobody meanwhile."""
    with suppress(OSError):
        util.close_graceful(connection.dup())
        connection.shutdown(socket.SHUT_RDWR)


class _Logger(glogging.Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Into our own log, in its format."""
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class Server(BaseApplication):  # type: ignore[misc]
    """`running_app` is entered in the worker, after the fork, and again in any worker that replaces it."""

    def __init__(
        self, listener: socket.socket, running_app: Callable[[], AbstractContextManager[Flask]]
    ) -> None:
        self._descriptor = listener.detach()
        self._running_app = running_app
        self._exits = ExitStack()
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": f"fd://{self._descriptor}",
            "workers": 1,
            "worker_class": _Worker,
            "threads": _THREADS,
            "keepalive": 120,  # longer than Go keeps an idle connection, so the scheduler closes first
            "timeout": 20,  # a worker that has stopped is replaced
            "graceful_timeout": 5,
            # No proxy's header means anything here, so the peer's address need not be parsed for each call.
            "forwarded_allow_ips": "*",
            "forwarder_headers": "",
            "secure_scheme_headers": {},
            "logger_class": _Logger,
            "worker_exit": lambda arbiter, worker: self._exits.close(),
            # Both would need a writable root file system.
            "control_socket_disable": True,
            "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._exits.enter_context(self._running_app())
