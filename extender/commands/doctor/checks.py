"""What each of doctor's checks is given, and what it returns."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from extender.adapters.kube.client import Client
from extender.policy import words
from extender.policy.relief.snapshot import Snapshot
from extender.present.records import Record

Status = Literal["ok", "info", "warn", "fail"]

INSTALL = "install the Helm chart, or a Kustomize step: see docs/start.md"


class CheckResult(Record, frozen=True, kw_only=True):
    check: str
    status: Status
    message: str
    fix: str | None = None


class Check(NamedTuple):
    """Makes the results of one check. A warning or a failure cannot be made without its fix."""

    name: str

    def ok(self, message: str) -> CheckResult:
        return CheckResult(check=self.name, status="ok", message=message)

    def info(self, message: str, fix: str | None = None) -> CheckResult:
        return CheckResult(check=self.name, status="info", message=message, fix=fix)

    def warn(self, message: str, fix: str) -> CheckResult:
        return CheckResult(check=self.name, status="warn", message=message, fix=fix)

    def fail(self, message: str, fix: str) -> CheckResult:
        return CheckResult(check=self.name, status="fail", message=message, fix=fix)


class Deployed(NamedTuple):
    """One container that runs a process of ours."""

    process: str
    pod: str
    container: str
    account: str
    ready: bool
    source: str  # of `collect`
    scheduler_image: str = ""  # of a kube-scheduler in the same pod


class Installation(NamedTuple):
    """The cluster that is checked."""

    client: Client
    snapshot: Snapshot
    now: float  # when the snapshot was taken
    deployed: list[Deployed]

    @property
    def our_pods(self) -> set[str]:
        return {f"{self.client.namespace}/{container.pod}" for container in self.deployed}


def some(names: Iterable[str]) -> str:
    return words.some(sorted(names))
