import pytest

from tests.conformance.cases import REFUSALS, counted_cases, light_case, node_cases, stored_cases, with_structure_fixed
from tests.conformance.judging import refusals, run_dynamic, run_loaded
from tests.support.differential import SCALE

LISTED = {name: reason for reason, names in REFUSALS.items() for name in names}
# Their shapes depend on data, or on a ratio or a broadcast of dims that models keep fixed, such as head counts.
BEYOND_MODULE = ("compress", "nonzero", "nonmaxsuppression", "unique", "range", "loop", "sizes_nearest_not_")
BODIES_BEYOND_MODULE = ("attention", "rotary")
LIGHT = ("squeezenet", "shufflenet", "inception_v1", "inception_v2", "densenet121", "resnet50", "bvlc_alexnet")
LIGHT += ("zfnet512", "vgg19")


def test_counted_cases_are_right_or_listed():
    reasons = refusals(run_loaded, counted_cases())
    assert reasons.keys() == LISTED.keys() & node_cases().keys()
    for name, reason in reasons.items():
        assert LISTED[name] in reason
        assert node_cases()[name].model.graph.node[0].op_type in reason


def test_counted_cases_with_dynamic_dims_in_stock_loaders():
    def run(case):
        if cause := run_dynamic(case):
            excused = BEYOND_MODULE + BODIES_BEYOND_MODULE * ("_expanded" in case.name)
            assert any(word in case.name for word in excused), f"Module cannot run {cause}"

    cases = [case for case in counted_cases() if case.name not in LISTED]
    assert not refusals(run, cases[:: max(10 // SCALE, 1)])


def test_other_cases_are_right_or_refused():
    refusals(run_loaded, (with_structure_fixed(case) for case in node_cases().values() if not case.is_counted))


def test_stored_models():
    for reason in refusals(run_loaded, stored_cases()).values():
        assert "StringNormalizer" in reason or "training::Gradient" in reason


@pytest.mark.parametrize("name", LIGHT[: 2 * SCALE])
def test_light_models(name):
    run_loaded(light_case(name))
