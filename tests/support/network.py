"""A private network namespace for a cluster with real kubelets."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path

from tests.support.tools import run_tool

NODE_IP = "192.0.2.10"  # the kubelet refuses a loopback address

_SERVICE_IP = "10.96.0.1"
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)

_NETWORK = f"""
link set lo up
address add {_SERVICE_IP}/32 dev lo
link add node0 type veth peer name node1
address add {NODE_IP}/24 dev node0
link set node0 up
link set node1 up
"""


def _checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def network(namespace=None):
    """Move this thread to an open network namespace, or to a new one. Yields the one that it left."""
    with Path("/proc/thread-self/ns/net").open() as previous:
        _checked(
            _libc.setns(namespace.fileno(), _CLONE_NEWNET) if namespace else _libc.unshare(_CLONE_NEWNET)
        )
        try:
            yield previous
        finally:
            _checked(_libc.setns(previous.fileno(), _CLONE_NEWNET))


@contextmanager
def private_network():
    with network() as host:
        run_tool(["ip", "-batch", "-"], _NETWORK)
        yield host
