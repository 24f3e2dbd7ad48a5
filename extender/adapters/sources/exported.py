"""Reading series that were scraped without `honor_labels`.

If a series and its scrape target both have a label such as `pod`, Prometheus then keeps the target's, and
renames that of the series to `exported_pod`. One series does not show whether this has happened: a Pending
pod has no `node` of its own, and so gets only the target's. So we first ask which labels each scrape job
renames, and then put a query to each job in that job's names.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

_PREFIX = "exported_"
# A quoted string or a placeholder is one word, so that nothing in it is taken for a label.
_WORD = re.compile(r'"(?:\\.|[^"\\])*"|\$?\w+')
# A series counts for as long as it gives a rate, which takes two samples in the window.
_CADVISOR = "count_over_time(container_cpu_usage_seconds_total{%s}[$window]) > 1"
# By how a metric's name starts, the first that fits: for each label, the series that show if it is renamed.
# cAdvisor has no `node` of its own, so there the target's is the right one.
_EVIDENCE = {
    "kube_node_": {"node": "kube_node_info{%s}"},
    "kube_": {
        **dict.fromkeys(("namespace", "pod", "node"), "kube_pod_info{%s}"),
        "container": "kube_pod_container_resource_requests{%s}",
    },
    "container_": dict.fromkeys(("namespace", "pod", "container"), _CADVISOR),
}


class Naming(NamedTuple):
    """How some scrape jobs name their labels. The default is all jobs, with nothing renamed."""

    jobs: tuple[str, ...] = ()  # matchers that choose the jobs
    renamed: frozenset[str] = frozenset()

    @classmethod
    def of_job(cls, job: str, renamed: Iterable[str]) -> "Naming":
        return cls((f"job={json.dumps(job, ensure_ascii=False)}",), frozenset(renamed))

    @classmethod
    def of_other_jobs(cls, jobs: Collection[str]) -> "Naming":
        return cls(tuple(f"job!={json.dumps(job, ensure_ascii=False)}" for job in sorted(jobs)))

    def translate(self, template: str, matchers: Iterable[str]) -> tuple[str, list[str]]:
        """Returns the query and its matchers, for these jobs and in their names."""
        wanted = list(matchers)
        if "namespace" in self.renamed and "namespace" in _WORD.findall(template):
            wanted.append('namespace!=""')  # or series from just before the renaming would count twice
        return self._rename(template), [*map(self._rename, wanted), *self.jobs]

    def restore(self, labels: Mapping[str, str]) -> dict[str, str]:
        """Returns the labels of a result under their usual names."""
        usual = {_PREFIX + label: label for label in self.renamed}
        return {usual.get(label, label): text for label, text in labels.items()}

    def _rename(self, promql: str) -> str:
        return _WORD.sub(lambda word: _PREFIX + word[0] if word[0] in self.renamed else word[0], promql)


def renaming_query(template: str) -> str:
    """Returns a query that has a series for each `job` and `label` that is renamed in `template`'s metrics.

    It is empty if `template` uses no label that could be.
    """
    words = set(_WORD.findall(template))
    for start, evidence in _EVIDENCE.items():
        if any(word.startswith(start) for word in words):
            counts = (_count_renamed(label, series) for label, series in evidence.items())
            return " or ".join(counts) if words & evidence.keys() else ""
    return ""


def _count_renamed(label: str, series: str) -> str:
    renamed = series % f'{_PREFIX}{label}!="",$match'
    return f'label_replace(count by (job) ({renamed}), "label", "{label}", "job", ".*")'


def namings(renamings: Iterable[Mapping[str, str]]) -> list[Naming]:
    """Returns namings that together cover all jobs, from the labels of a `renaming_query`'s result."""
    by_job: dict[str, list[str]] = {}
    for labels in renamings:
        by_job.setdefault(labels.get("job", ""), []).append(labels.get("label", ""))
    return [Naming.of_other_jobs(by_job), *(Naming.of_job(job, renamed) for job, renamed in by_job.items())]
