"""Discriminant rules, and tests of mean vectors. A case's data have `groups`, which number the rows' groups from 0.

A further option, `choices`, tells plain R which columns, groups and rows the candidate's fits left out.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.exact_fits import most_common
from harness.evidence.groups import why_no_group
from harness.evidence.implied import probed_rows
from harness.methods.guarded import is_sound
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import CHECKED_ALONE, DEPARTURES, Field, Fields, Unit, to_fields
from harness.model.guarantees import LevelGuarantees, RuleGuarantees
from harness.model.method import Gives, Options, Reference
from harness.model.samples import Samples, changed
from harness.model.tolerances import DEFAULT, Tolerance
from harness.model.trial import Trial

AS_R, MCD, CLASSICAL = {"as_r": True}, {"method": "mcd"}, {"method": "classical"}
TABLES = (  # with the column of the groups
    *(("rrcov", name, column) for name, column in (("hemophilia", "gr"), ("diabetes", "group"), ("pottery", "origin"))),
    *(("rrcov", name, column) for name, column in (("salmon", "Origin"), ("soil", "F"), ("fish", "Species"))),
    *(("MASS", "anorexia", "Treat"), ("MASS", "crabs", "sp"), ("datasets", "iris", "Species")),
)
_INVERSE = ("offset", "conditioning")
CHOICES = ("fitted", "borrowers", "aside", "pooled_aside")
_CHOICE_FIELDS = tuple(Field(name, None, Unit.DISCRETE, CHECKED_ALONE) for name in CHOICES)


def tables(samples: Samples) -> Iterator[Dataset]:
    for package, name, column in TABLES:
        values = samples.r.call("grouped_table", name=name, package=package, column=column).values
        yield Dataset(f"data/{name}", values["X"], groups=values["groups"])


def three_groups(samples: Samples, n: int = 120, p: int = 3) -> Dataset:
    """Rows of the groups in turn, an eighth of them outliers."""
    groups = np.arange(n) % 3
    return Dataset(f"grid/{n}x{p}", samples.contaminated(n, p).values + 1.5 * groups[:, None], groups=groups)


def hard_tables(samples: Samples) -> Iterator[Dataset]:
    """Each calls for one of our rules, or has missing values."""
    X, groups, rows = three_groups(samples).values, np.arange(120) % 3, np.arange(120)
    dummy = (rows % 5 < 1 + groups).astype(float)
    masked = samples.gaussian(300, 10)
    masked[:60] = masked[:60] / 10 + 10
    for name, values, codes in (
        ("with-a-dummy", np.column_stack([X, changed(dummy, 40, 99.0)]), groups),
        ("only-dummies", np.column_stack([dummy, rows % 7 < 2]), groups),
        ("with-a-total", np.column_stack([X, X.sum(axis=1)]), groups),
        ("tied-in-one-group", changed(X, np.s_[:90:3, 1], 0.5), groups),
        ("small-groups", X, changed(groups, np.s_[-5:], [3, 3, 3, 3, 4])),
        ("missing-values", changed(X, ([3, 40, 99], [1, 0, 2]), np.nan), groups),
        ("masked-in-one-group", masked, np.arange(300) // 150),
    ):
        yield Dataset(f"hard/{name}", values, groups=codes)


def _in_plain_r(trial: Trial) -> Iterator[Equivalent]:
    case, answer = trial.case, trial.candidate_fields
    assert isinstance(case.method, OfGroups)
    if "choices" not in case.options and answer.keys() >= set(CHOICES):
        given = trial.case_with(choices={name: answer[name].tolist() for name in CHOICES})
        claim = "R's estimator on the columns and rows that were fitted, with our rules in plain R"
        yield Equivalent(claim, replace(given, reference=case.method.plain, twin=None))


def _needless(trial: Trial) -> str | None:
    """Some group must be small or have many ties, or R's scatter be singular; and rows set aside must be a group."""
    answer, X = trial.candidate_fields, trial.case.data.values
    used = np.isfinite(X).all(axis=1)
    X, codes = X[used], trial.case.keywords.get("groups", np.zeros(len(X), int))[used]
    for group in np.unique(codes[answer["aside"]]):
        if why := why_no_group(X[np.ix_(codes == group, answer["fitted"])], answer["aside"][codes == group]):
            return f"We set rows aside in group {group}, but {why}."
    residuals = (X - answer["center"][codes])[:, answer["fitted"]]
    if answer["pooled_aside"].any() and (why := why_no_group(residuals, answer["pooled_aside"])):
        return f"We set rows aside in the pooled fit, but {why}."

    def is_plain(rows: np.ndarray) -> bool:
        if len(rows) < 3 * rows.shape[1] or any(most_common(column)[1] >= 0.25 for column in rows.T):
            return False
        return bool(np.linalg.cond(np.corrcoef(rows.T).reshape(len(rows.T), -1)) < 1e4)

    are_plain = np.array([is_plain(X[codes == group]) for group in range(len(answer["borrowers"]))])
    leaves_out_columns = "grouped_columns" in answer[DEPARTURES]
    if (are_plain & answer["borrowers"]).any() or (are_plain.all() and leaves_out_columns):
        return "We leave out a column or a group's own scatter, though it has rows enough, and no ties or relations."
    return None


class OfGroups(Spec):
    """A method of several groups, whose robust form is made of R's fits of each.

    Attributes
    ----------
    plain
        Our rules in plain R.
    """

    gives = Gives.OTHER
    plain: Reference
    adapter_options = ("choices",)
    departures = tuple(
        Departure(rule, text, _in_plain_r, _needless)
        for rule, text in {
            "grouped_columns": "leave out columns that are tied or redundant within the groups",
            "pooled_groups": "give the pooled scatter to a group that has none of its own",
            "group": "set aside a group beyond a gap that R's fit accepts",
        }.items()
    )

    def is_random(self, options: Options) -> bool:
        return options.get("method") not in ("classical", "rank", "ogk", "mrcd")


def _choices_of(result: Any) -> Fields:
    """Flags for the columns, the groups and the complete rows."""
    fits, (g, p) = result.fits, result.center.shape
    aside, pooled_aside = np.zeros((2, len(fits.codes)), bool)
    for group, estimate in enumerate(fits.estimates):
        if estimate is not None and estimate.set_aside is not None:
            aside[np.flatnonzero(fits.codes == group)[estimate.set_aside]] = True
    if fits.pooled is not None and fits.pooled.set_aside is not None:
        pooled_aside[np.flatnonzero(np.bincount(fits.codes)[fits.codes] > 1)[fits.pooled.set_aside]] = True
    flags = np.isin(np.arange(p), fits.fitted_columns), np.isin(np.arange(g), fits.borrowers), aside, pooled_aside
    return dict(zip(CHOICES, flags, strict=True))


class Lda(OfGroups):
    name = "lda"
    title = "LDA"
    guarantees = RuleGuarantees(is_quadratic=False)
    references = (Reference("Linda", "rrcov"), Reference("LdaClassic", "rrcov", options=CLASSICAL))
    plain = Reference("plain_lda", None)
    main_fields = ("center", "covariance", "posterior")
    methods: tuple[str, ...] = ("mcdA", "ogk", "mrcd", "mve", "m_estimate")
    fields: tuple[Field, ...] = (
        *_CHOICE_FIELDS,
        Field("prior", "g", Unit.ABSOLUTE, "used"),
        Field("center", "gp", Unit.LOCATION, "final estimate", "covariance"),
        Field("posterior", "ng", Unit.ABSOLUTE, "flags", magnified_by=_INVERSE),
        Field("predicted", "n", Unit.DISCRETE, "flags"),
        Field("confusion", "gg", Unit.DISCRETE, "flags"),
        Field("new_posterior", None, Unit.ABSOLUTE, CHECKED_ALONE, magnified_by=_INVERSE),
        Field("linear_posterior", None, Unit.ABSOLUTE, CHECKED_ALONE, magnified_by=_INVERSE),
    )
    reasons = {
        "estimator_inside": "R's MRCD, M- or S-estimate inside has about seven digits, and the posteriors fewer."
    }

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        is_rounded = options.get("method") in ("mrcd", "m_estimate", "s_estimate", "mm_estimate")
        return Tolerance(1e-6, "estimator_inside") if is_rounded else DEFAULT

    def read(self, result: Any, X: np.ndarray) -> Fields:
        """`linear_posterior` is that of the probed rows by the coefficients."""
        new, labels = X[probed_rows(X)], result.predict()
        given = {name: getattr(result, name) for name in ("used", "prior", "center", "covariance", "departures")}
        given |= {"posterior": result.posterior(), "new_posterior": result.posterior(new)}
        given |= {"predicted": np.where(result.used, labels, -1).astype(int), "confusion": result.confusion()}
        if hasattr(result, "coefficients"):
            scores = new @ result.coefficients.T + result.intercepts
            given["linear_posterior"] = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        return to_fields(given | _choices_of(result), self.schema)

    def implied(self, case: Case, fields: Fields) -> Fields:
        probed = fields["posterior"][probed_rows(case.data.values)]
        return super().implied(case, fields) | {"new_posterior": probed, "linear_posterior": probed}

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        has_a_single_row = 1 in np.bincount(trial.case.keywords["groups"])  # whose mean R takes over the columns
        if has_a_single_row or not is_sound(trial):
            yield from _in_plain_r(trial)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        robust, classical = (reference.name for reference in self.references)
        for data in (*tables(samples), *hard_tables(samples), three_groups(samples, 1900, 4)):
            yield from (self.case(data, reference=name) for name in (robust, classical))
        plain = three_groups(samples)
        others: list[Options] = [{"alpha": 0.75}, {"prior": [0.6, 0.3, 0.1]}]
        for options in [{"method": name} for name in self.methods] + others:
            yield self.case(plain, options, seed=7)
        yield from (self.case(data, {"method": self.methods[0]}) for data in hard_tables(samples))
        units = [1e8, 1.0, 1e-3]
        scaled = Dataset("hard/mixed-units", plain.values * units, **plain.call.kwargs)
        twin = Twin("rescaling a column rescales the estimate", plain, units)
        yield from (self.case(scaled, reference=name, twin=twin) for name in (robust, classical))


class Qda(Lda):
    name = "qda"
    title = "QDA"
    guarantees = RuleGuarantees(is_quadratic=True)
    references = (Reference("QdaCov", "rrcov"), Reference("QdaClassic", "rrcov", options=CLASSICAL))
    plain = Reference("plain_qda", None)
    methods = ("mve", "ogk", "s_estimate", "m_estimate", "stahel_donoho")
    fields = (*Lda.fields, Field("covariance", "gpp", Unit.SCATTER, "final estimate", "center"))


class T2(OfGroups):
    name = "t2_test"
    title = "T² test"
    guarantees = LevelGuarantees(1, {"classical": 0.05, "mcd": 0.067})
    references: tuple[Reference, ...] = (Reference("T2.test", "rrcov"),)
    plain = Reference("plain_t2", None)
    main_fields = ("statistic",)
    fields = (
        *_CHOICE_FIELDS,
        Field("center", "gp", Unit.LOCATION, "final estimate"),
        *(Field(name, "", Unit.RATIO, "flags") for name in ("statistic", "scaled_statistic")),
        *(Field(name, None, Unit.RATIO, "flags") for name in ("df", "null")),
        Field("p_value", "", Unit.ABSOLUTE, "flags"),
    )

    def is_random(self, options: Options) -> bool:
        return options.get("method") == "mcd"

    def read(self, result: Any, X: np.ndarray) -> Fields:
        return to_fields(result, self.schema) | _choices_of(result)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data in (*samples.classic, *(samples.contaminated(n, p) for n, p in ((30, 1), (40, 2), (700, 4)))):
            mu = {"mu": np.quantile(data.values, 0.45, axis=0).tolist()}
            yield from (self.case(data, mu | method) for method in (CLASSICAL, MCD))
        for data in hard_tables(samples):
            if data.name.endswith(("a-dummy", "missing-values")):
                yield self.case(Dataset(data.name, data.values), MCD | {"mu": 0.5})
        for data in tables(samples):
            X, Y = (data.values[data.call.kwargs["groups"] == group] for group in (0, 1))
            yield from (self.case(Dataset(data.name, X, Y=Y), options) for options in ({}, {"mu": 0.5}))


class Wilks(T2):
    name = "wilks_test"
    title = "Wilks test"
    guarantees = LevelGuarantees(3, {"classical": 0.05, "rank": 0.05, "mcd": 0.05})
    references = (Reference("Wilks.test", "rrcov"),)
    plain = Reference("plain_wilks", None)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        simulated, given = MCD | {"n_simulations": 8}, MCD | {"null": [-0.02, 5.0]}
        for data in tables(samples):
            for options in ({}, {"method": "rank"}, {"approximation": "rao"}, simulated):
                yield self.case(data, options)
        yield from (self.case(data, given) for data in hard_tables(samples))
        yield self.case(three_groups(samples), simulated | {"approximation": "empirical"})
        many = Dataset("grid/12-groups", samples.gaussian(250, 2), groups=np.arange(250) % 12)  # "10" comes before "2"
        yield self.case(many, simulated)


SPECS = (Lda(), Qda(), T2(), Wilks())
