"""What a signature promises: the defaults that its documentation states, and results that cannot be changed."""

import ast
import dataclasses
import inspect
import re

import pytest

import py_estimators
from py_estimators import plots, sklearn

PUBLIC = [getattr(module, name) for module in (py_estimators, plots, sklearn) for name in module.__all__]
METHODS = [
    method
    for each in filter(inspect.isclass, PUBLIC)
    for name, method in inspect.getmembers(each, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("py_estimators")
]
ESTIMATORS = [getattr(sklearn, name) for name in sklearn.__all__]


def stated_defaults(public):
    for name, text in re.findall(r"^(\w+) : .*, default (.*)$", inspect.getdoc(public) or "", re.MULTILINE):
        if re.fullmatch(r'True|False|None|"[^"]*"|[-\d.e(), ]+', text):
            yield name, ast.literal_eval(text)


@pytest.mark.parametrize("public", [each for each in PUBLIC + METHODS if dict(stated_defaults(each))])
def test_the_defaults_are_those_of_the_documentation(public):
    stated, parameters = dict(stated_defaults(public)), inspect.signature(public).parameters
    actual = {name: parameters[name].default for name in stated}
    assert {name: stated[name] if default is None else default for name, default in actual.items()} == stated


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_scikit_learn_class_has_the_defaults_of_its_function(estimator):
    parameters = inspect.signature(getattr(estimator, "_function", py_estimators.find_outliers)).parameters
    own = {name: value for name, value in estimator().get_params().items() if name in parameters and value is not None}
    assert own == {name: parameters[name].default for name in own}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_scikit_learn_class_keeps_to_its_conventions(estimator):
    options = list(inspect.signature(estimator).parameters.values())
    assert all(option.kind is option.KEYWORD_ONLY for option in options[1:])
    assert repr(estimator()) == f"{estimator.__name__}()"
    assert len({estimator(), estimator()}) == 2


@pytest.mark.parametrize("result", [each for each in PUBLIC if hasattr(each, "summary") and each not in ESTIMATORS])
def test_a_result_is_frozen_and_prints_its_summary(result):
    assert dataclasses.is_dataclass(result)
    assert result.__dataclass_params__.frozen
    assert not result.__dataclass_params__.repr
    assert result.__eq__ is object.__eq__  # arrays have no single truth value
