from prometheus_client import CollectorRegistry

from extender.runtime.load_metrics import LoadMetrics
from tests.support.samples import Sampler, pool_sample


def test_load_bounds_and_thresholds_met_are_exported_until_the_node_is_forgotten():
    metrics = LoadMetrics(registry := CollectorRegistry())

    def value(name, **labels):
        return registry.get_sample_value(f"pressure_extender_{name}", labels)

    metrics.observed("a", Sampler(ring_size=1).observe(pool_sample(50)), "static")
    assert value("pool_load", pool="share") == 50
    assert value("pool_bound", pool="share", bound="upper") == 18
    assert value("thresholds_met_total", pool="share", level="Hard") == 1
    assert value("pool_samples_total", pool="share", bounds="static") == 1
    assert value("measured_nodes", level="Hard") == 1
    metrics.observed("a", None, "static")
    assert value("pool_load", pool="share") is None
    assert value("load_collections_total") == 2


def test_series_stay_few_however_many_nodes_and_pool_names_there_are():
    metrics = LoadMetrics(registry := CollectorRegistry())
    for index in range(5000):
        metrics.observed(
            f"n{index}", Sampler(ring_size=1).observe(pool_sample(50, name=f"p{index}")), "static"
        )
    series = [sample for family in registry.collect() for sample in family.samples]
    assert len(series) < 200
    assert sum(each.value for each in series if each.name.endswith("pool_load")) == 5000 * 50
