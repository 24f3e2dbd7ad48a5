"""Steers the stock kube-scheduler away from CPU contention, and evicts when that will help."""

from extender._compat import install as _install

_install()
