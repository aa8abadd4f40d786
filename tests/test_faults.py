"""The planted faults still fit the source."""

from pathlib import Path

from faults import ANY, FAULTS


def test_each_fault_has_one_place_in_the_source():
    package = Path(__file__).parents[1] / "py_estimators"
    places = {name: (package / fault.file).read_text("utf-8").count(fault.right) for name, fault in FAULTS.items()}
    assert {name: count for name, count in places.items() if count != 1} == {}


def test_a_third_of_the_faults_act_only_on_some_cases():
    assert len(FAULTS) >= 40
    assert 3 * sum(fault.acts_on != ANY for fault in FAULTS.values()) >= len(FAULTS)
