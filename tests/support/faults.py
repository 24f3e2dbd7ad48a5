"""Faults for a Stack. Each lasts as long as its `with` block."""

import os
import signal
import socket
from contextlib import contextmanager, suppress

from extender.sandbox.children import wait_for
from extender.sandbox.control_plane import CRDS

CRD = f"{CRDS}/nodepressures.cpu.pressure-extender"


@contextmanager
def api_server_killed(stack):
    stack.plane.api_server.kill()
    yield
    stack.plane.api_server.start()
    stack.plane.wait_for_api_server()


@contextmanager
def slow(stack, seconds=5.0):
    """By default, longer than a leader waits for its Lease."""
    stack.proxy.delay = seconds
    yield
    stack.proxy.delay = 0.0


@contextmanager
def throttled(stack):
    stack.proxy.throttling = True
    stack.proxy.cut_watches()
    yield
    stack.proxy.throttling = False


@contextmanager
def black_holed(stack):
    stack.proxy.swallow(lambda link: True)
    yield
    stack.proxy.swallows = None


@contextmanager
def watches_stalled(stack):
    """Other calls work, so `evict` could act on what it saw last."""
    stack.proxy.swallow(lambda link: link.watching)
    yield
    stack.proxy.swallows = None
    stack.proxy.cut_watches()


@contextmanager
def watches_expired(stack):
    stack.proxy.expiring = True
    stack.proxy.cut_watches()
    yield
    stack.proxy.expiring = False


@contextmanager
def tokens_revoked(stack):
    """The API server remembers a token for 10 s."""
    stack.revoke_tokens()
    yield
    stack.issue_tokens()


@contextmanager
def crd_deleted(stack):
    """`stack` may be a bare Cluster."""
    stack.client.delete(CRD)
    wait_for("the CRD to go", lambda: not stack.client.get_or_none(CRD), 180)
    yield
    stack.plane.install_crd()


@contextmanager
def signalled(stack, name, number):
    """To the main process alone. Afterwards it is woken, or started again as a kubelet would."""
    child = stack.children[name]
    child.process.send_signal(number)
    yield
    if number == signal.SIGSTOP:
        child.process.send_signal(signal.SIGCONT)
        return
    status = child.process.wait(60)
    assert status == (0 if number == signal.SIGTERM else -number), f"{name} exited with {status}"
    for port in {stack.ports[name], stack.extender.port} if name == "serve" else ():
        wait_for("the orphaned worker to go", lambda port=port: not _listening(port))
    child.start()


@contextmanager
def worker_signalled(stack, number):
    """gunicorn's master is left to replace it."""
    os.kill(wait_for("a worker", stack.worker), number)
    yield


@contextmanager
def frozen(stack, name):
    """With all that it has forked."""
    stack.children[name].send(signal.SIGSTOP)
    yield
    stack.children[name].send(signal.SIGCONT)


def _listening(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port), timeout=10):
        return True
    return False
