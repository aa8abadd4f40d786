"""Studies with the user's own code, with grids, and with methods of components."""

from xml.etree import ElementTree

import numpy as np
import pytest

from harness.model.errors import UsageError
from harness.study import replay, simulate
from harness.study.spec import load_study

PYTHON = """
import numpy as np

def shrunk(X, weight):
    return {"cov": (1 - weight) * np.cov(X.T) + weight * np.eye(X.shape[1])}

def skewed(rows, rng, power):
    return rows + rng.exponential(size=rows.shape) ** power

def largest_error(fit, truth):
    return np.abs(fit["correlation"] - truth).max()
"""
R = "shrunk <- function(X, weight) list(cov = (1 - weight) * cov(X) + weight * diag(ncol(X)))"
STUDY = """
replicates = 3
sample_sizes = [30]
k = 2
correlation = { blocks = [[[1, 0.8], [0.8, 1]], [[1, -0.6], [-0.6, 1]]] }
scenarios = [{ name = "skewed", label = "a_b & \\u001b[31m$", kind = "custom", function = "my:skewed", power = [1, 2] }]
estimators = [{ method = "my:shrunk", reference = "my.R:shrunk", weight = [0.1, 0.5] }]
scores = [{ name = "largest", function = "my:largest_error" }]
"""


def test_a_study_file_with_the_users_code_runs_in_both_languages_and_notices_a_change(robconform, tmp_path):
    for name, text in {"my.py": PYTHON, "my.R": R, "mine.toml": STUDY}.items():
        (tmp_path / name).write_text(text)
    done = robconform("simulate", "mine.toml", "--workers=1", "--out=out", cwd=tmp_path)
    assert (done.returncode, "12 match" in done.stdout, "\x1b" in done.stdout) == (0, True, False), done.stderr
    out = tmp_path / "out"
    assert "score_largest_r" in (out / "cells.csv").read_text()
    assert r"a\_b \& " in (out / "psi.tex").read_text() and r"$\pm$" in (out / "psi.tex").read_text()
    assert (out / "psi-scenario-skewed-n30.pdf").read_bytes().startswith(b"%PDF")
    assert ElementTree.parse(out / "psi-estimator-shrunk-n30.svg").getroot().tag.endswith("svg")

    (tmp_path / "my.py").write_text(PYTHON.replace("(1 - weight)", "(1 - weight / 2)"))
    done = robconform("simulate", "mine.toml", "--workers=1", "--out=out", "--replicates=4", cwd=tmp_path)
    assert (done.returncode, "the code of my:shrunk" in done.stderr) == (2, True)
    assert robconform("simulate", "mine.toml", "--workers=1", "--out=other", cwd=tmp_path).returncode == 1


def test_functions_from_python_reach_the_workers(small, tmp_path):
    def study(factor):
        return small | {
            "scenarios": [{"name": "own", "kind": "custom", "function": lambda rows, rng: rows * factor}],
            "estimators": [{"method": lambda X: {"covariance": np.cov(X.T)}}, {"method": "pearson"}],
            "scores": [{"name": "trace", "function": lambda fit, truth: np.trace(fit["covariance"])}],
        }

    cells = simulate(study(10), python_only=True, workers=1, out=tmp_path).cells
    assert cells["psi_python"][0] == pytest.approx(cells["psi_python"][1])
    assert cells["score_trace"].between(250, 550).all()
    with pytest.raises(UsageError, match="no longer gives the same numbers"):
        simulate(study(11), python_only=True, workers=1, out=tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimators": [{"method": "nowhere:f"}]}, "nowhere:f: ModuleNotFoundError"),
        ({"estimators": [{"method": lambda X: {"center": X[0]}}]}, "must give a 4×4 covariance"),
        ({"estimators": [{"method": "mcd", "reference": "my.R:f"}]}, "go with a method of your own"),
        ({"estimators": [{"method": "mcd", "alpha": []}]}, "from 1 to 1,000 points"),
        ({"scenarios": [{"name": "a", "kind": "custom", "function": lambda rows, rng: None}]}, r"shape \(30, 4\)"),
        ({"scores": [{"name": "s", "function": lambda fit, truth: fit["nothing"]}]}, "KeyError"),
        ({"scenarios": [{"name": "a", "kind": "t", "df": [3, 4]}, {"name": "b", "kind": "t"}]}, r"scenarios\[2\].df"),
    ],
)
def test_a_mistake_is_named_before_any_work(small, change, message):
    with pytest.raises(UsageError, match=message):
        simulate(small | change, python_only=True)


def test_lists_make_grids_but_a_location_is_one_value(small):
    shift = {"name": "shift", "kind": "shift", "share": [0.1, 0.2], "location": [5, 0, 0, 0]}
    study = load_study(small | {"scenarios": [shift, shift | {"name": "two", "share": 0.1, "location": np.eye(4)[:2]}]})
    assert [each.name for each in study.scenarios] == [
        "shift-share0.1",
        "shift-share0.2",
        "two-location1",
        "two-location2",
    ]
    assert load_study(study.model_dump(exclude_none=True)) == study


def test_methods_of_components_compete_and_conform(small, r):
    study = small | {"estimators": [{"method": name} for name in ("pearson", "classical_pca", "robpca")]}
    fits = replay(study | {"sample_sizes": [500]}, "clean/n500/1")
    assert [fit.record["verdict"] for fit in fits] == ["match"] * 3
    assert [fit.psi_python for fit in fits] == pytest.approx([fits[0].psi_python] * 3, abs=0.05)


def test_the_result_gives_its_table_and_figures(small):
    study = small | {"estimators": [{"method": "mcd", "alpha": [0.5, 0.75]}]}
    result = simulate(study, python_only=True, workers=1)
    mean, error = result.cells.loc[0, ["psi_python", "mcse"]]
    assert f"| clean | 30 | {mean:.3f} ± {error:.3f} |" in result.table()
    assert result.table("latex").startswith(r"\begin{tabular}{lrrr}")
    assert list(result.figures()["psi-estimator-mcd-n30"].axes[0].lines[0].get_xdata()) == [0.5, 0.75]


def test_the_shipped_study_has_every_method():
    from harness.methods import all_methods
    from harness.model.method import Gives

    competing = {name for name, method in all_methods().items() if method.gives in (Gives.SCATTER, Gives.COMPONENTS)}
    assert {each.method for each in load_study("methods").estimators} == competing - {"pca"}
