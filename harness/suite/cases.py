"""The ordinary cases: R's data sets, the paper's scenarios, and a grid across every branch and option."""

import contextlib
from collections.abc import Iterator

import numpy as np

from harness.methods.catalogue import ESTIMATORS
from harness.model.case import Case, Dataset
from harness.study.scenarios import paper_scenarios
from harness.suite.build import Options, gaussian, make_case
from harness.suite.hard import hard_cases, tied_cases
from r_bridge import RError, RSession

CLASSIC = (
    *("aircraft", "bushfire", "coleman", "delivery", "education", "hbk"),
    *("heart", "milk", "phosphor", "salinity", "starsCYG", "wood"),
)
WIDEST = 25  # columns; on wider data sets, only the estimators that are quick in R
QUICK = ("spearman", "mad", "qn", "tau_scale")
PAPER_MCD_FITS = {100: 125, 1000: 25}  # replicates a scenario, by n: 1,000 fits in all

# Beside the defaults, on every data set.
VARIANTS: dict[str, list[Options]] = {
    "covMcd": [{"alpha": 0.75}, {"nsamp": "deterministic"}],
    "CovOgk": [{"scale": "mad"}, {"scale": "qn"}],
    "covOGK": [{"scale": "mad"}, {"scale": "qn"}, {"scale": "double_qn"}],
    "olive_hawkins": [{"variant": variant} for variant in ("fch", "rmvn", "mba")],
    "PcaCov": [{"k": 2, "standardize": True}, {"estimator": "ogk", "k": "auto"}],
}

# On a few data sets.
OPTIONS: dict[str, list[Options]] = {
    "covMcd": [
        *({"alpha": alpha} for alpha in (0.51, 0.6, 0.875, 0.9, 0.99, 1.0)),
        *({"nsamp": nsamp} for nsamp in (1, 10, 50, 1000)),
        {"correction": False},
        {"reweight": False},
        {"alpha": 0.75, "correction": False, "reweight": False},
        *({"nsamp": "deterministic"} | more for more in ({"alpha": 0.75}, {"scale": "tau"}, {"reweight": False})),
    ],
    "CovMcd": [{"alpha": 0.75}, {"nsamp": 50}, {"nsamp": "deterministic"}, {"correction": False}],
    "CovOgk": [{"n_iter": 1}, {"n_iter": 3}, {"beta": 0.975}, {"reweight": False}, {"scale": "double_qn"}],
    "covOGK": [
        *({"scale": scale, "n_iter": n_iter} for scale in ("tau", "mad", "double_qn") for n_iter in (1, 3)),
        *({"beta": beta} for beta in (0.75, 0.975)),
        {"scale": "mad", "reweight": False},
    ],
    "olive_hawkins": [{"variant": "rmba"}, {"n_steps": 1}, {"n_steps": 10}, {"variant": "rmvn", "n_steps": 10}],
    "rmba": [{"variant": "rfch"}, {"n_steps": 1}, {"n_steps": 10}],
    "PcaCov": [
        *({"k": k} for k in (1, 2, "auto", "kaiser", 0.9)),
        {"standardize": True},
        {"k": 2, "quantile": 0.99},
        {"k": 2, "rotation": "varimax", "standardize": True},
        {"k": 2, "estimator_options": {"alpha": 0.75}},
        {"k": 2, "estimator_options": {"nsamp": "deterministic"}},
        {"k": 2, "estimator": "ogk", "estimator_options": {"scale": "mad"}},
        *({"k": 2, "estimator": name} for name in ("pearson", "olive_hawkins")),
        {"estimator": "pearson", "standardize": True},
    ],
}

# Shapes on both sides of each point where the FAST-MCD search changes course.
SEARCH_SHAPES = (
    *((n, 1) for n in (5, 10, 101, 700)),  # exact in one column
    *((22, 2), (23, 2), (17, 3), (18, 3), (15, 4), (16, 4), (14, 5), (15, 5)),  # every start, or 500
    *((50, 10), (60, 30), (200, 6), (599, 3)),
    *((600, 3), (601, 2), (899, 4), (900, 3), (1199, 2), (1201, 3), (1499, 3), (1500, 3), (2000, 5)),  # groups
    *((5000, 2), (5001, 2)),  # ten fits finished, or one
    *((25000, 4), (25001, 4), (150000, 8)),  # the cap on the last steps
)


def all_cases(r: RSession) -> list[Case]:
    """The suite. The hard cases come first, so that waiting for R's hangs overlaps with other work."""
    tables = r_datasets(r)
    groups = (hard_cases(r), search_cases(r), dataset_cases(tables), option_cases(r, tables), paper_cases())
    cases = [case for group in (*groups, tied_cases(r), loading_cases(r)) for case in group]
    return list({case.id: case for case in cases}.values())


def r_datasets(r: RSession) -> dict[str, Dataset]:
    """The numeric columns of the tables in robustbase and rrcov."""
    tables = r.call("package_datasets", package="robustbase").values
    with contextlib.suppress(RError):  # without rrcov, its cases are not_run
        tables |= r.call("package_datasets", package="rrcov").values
    return {name: Dataset(f"data/{name}", values) for name, values in tables.items() if values.shape[1] > 1}


def contaminated(r: RSession, n: int, p: int) -> Dataset:
    """Correlated Gaussian rows, the first eighth of them shifted."""
    X = np.cumsum(gaussian(r, n, p, seed=n + p), axis=1)
    X[: n // 8, 0] += 8
    return Dataset(f"grid/{n}x{p}", X)


def dataset_cases(tables: dict[str, Dataset]) -> Iterator[Case]:
    for data in tables.values():
        complete = Dataset(data.name, data.values[np.isfinite(data.values).all(axis=1)])
        for estimator in ESTIMATORS.values():
            if estimator.takes_data and (data.values.shape[1] <= WIDEST or estimator.name in QUICK):
                is_scale = estimator.name in QUICK[1:]
                for reference in estimator.references:
                    for options in (None, *VARIANTS.get(reference.name, ())):
                        yield make_case(reference.name, complete if is_scale else data, options)
    for name in CLASSIC:
        yield from (make_case("covMcd", tables[name], seed=seed) for seed in (2, 3))
        yield make_case("covMcd", tables[name], {"convention": "robustbase-0.95"}, robustbase_below="0.99")
    yield make_case("covMcd", tables["hbk"], witness_of="older_consistency_factor")
    yield make_case("CovOgk", tables["milk"], {"scale": "qn"}, witness_of="single_precision_qn")
    yield make_case("PcaCov", tables["SiegelsEx"], witness_of="pca_of_an_exact_fit")


def option_cases(r: RSession, tables: dict[str, Dataset]) -> Iterator[Case]:
    for data in (tables["bushfire"], tables["wood"], contaminated(r, 101, 3), contaminated(r, 200, 6)):
        for reference, choices in OPTIONS.items():
            yield from (make_case(reference, data, options) for options in choices)
        n, p = data.values.shape
        start = list(range(n - (n + p + 1) // 2, n))
        yield make_case("covMcd", data, {"nsamp": "deterministic", "start": start})
    for n, p in ((25, 2), (20, 3), (16, 4)):
        yield make_case("covMcd", contaminated(r, n, p), {"nsamp": "exact"})
    for options in ({"group_size": 100}, {"group_size": 150, "max_groups": 3}, {"max_groups": 2}, {"nsamp": 100}):
        yield from (make_case("covMcd", contaminated(r, n, 3), options) for n in (450, 1000))
    for n in (999, 1000):  # the deterministic MCD changes its scale here
        yield from (
            make_case("covMcd", contaminated(r, n, 3), {"nsamp": "deterministic"} | s) for s in ({}, {"scale": "qn"})
        )
    for n in range(40, 60):  # two standardised columns leave the components' signs to rounding
        yield make_case("PcaCov", contaminated(r, n, 2), {"standardize": True, "estimator": "ogk"})
    for n in (*range(2, 15), 1000, 20001):  # Qn has a table of factors up to n = 12
        yield from (make_case(reference, contaminated(r, n, 3)) for reference in ("mad", "Qn", "scaleTau2"))


def search_cases(r: RSession) -> Iterator[Case]:
    for n, p in SEARCH_SHAPES:
        data = contaminated(r, n, p)
        yield make_case("covMcd", data)
        if n <= 5001:
            yield from (make_case("covMcd", data, seed=seed) for seed in (0, -7, 2**31 - 1))
            yield make_case("covMcd", data, {"alpha": 0.75}, seed=2)
            if p > 1:
                yield from (make_case(reference, data) for reference in ("CovOgk", "rmba", "spearman"))


def paper_cases() -> Iterator[Case]:
    for scenario in paper_scenarios():
        for replicate in range(1, PAPER_MCD_FITS[scenario.n] + 1):
            values, seed = scenario.draw(replicate)
            data = Dataset(f"paper/{scenario.id}/{replicate}", values)
            yield make_case("covMcd", data, seed=seed)
            if replicate <= 2:
                yield from (
                    make_case(name, data) for name in ("pearson", "spearman", "CovOgk", "olive_hawkins", "rmba")
                )
                yield make_case("rmba", data, {"variant": "rfch"})
                yield make_case("covOGK", data, {"scale": "mad"})
                yield make_case("covMcd", data, {"nsamp": "deterministic"})
                yield make_case("PcaCov", data, {"k": 3, "standardize": True, "rotation": "varimax"}, seed=seed)


def loading_cases(r: RSession) -> Iterator[Case]:
    for p, k, blocks in ((4, 2, 2), (9, 3, 3), (9, 2, 3), (9, 4, 3), (20, 5, 5), (30, 10, 10)):
        reference = np.eye(blocks)[np.arange(p) % blocks].tolist()
        for seed in range(1, 5):
            data = Dataset(f"loadings/{p}x{k}/{seed}", gaussian(r, p, k, seed) / 2)
            yield make_case("varimax", data)
            yield from (make_case("psi", data, {"reference": reference, "aggregate": way}) for way in ("rss", "sum"))
