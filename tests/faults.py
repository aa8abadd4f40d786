"""Faults to plant in py_estimators. Each is one edit, with the part of the suite in which to look for it."""

from typing import NamedTuple


class Fault(NamedTuple):
    acts_on: str  # "any data", or the only kind of case that it changes
    file: str
    right: str
    wrong: str
    estimator: str
    cases: str


ANY, TIES, EXACT, THREADS, LARGE, SEED = "any data", "ties", "exact fits", "threads", "large n", "one seed"
MCD, SEARCH = "covariance/mcd/estimator.py", "covariance/mcd/search.py"
OGK, OH, RESULT = "covariance/ogk.py", "covariance/olive_hawkins.py", "decomposition/result.py"
FINISH, RULES = "decomposition/finish.py", "core/departures.py"
HBK, FEW, TIED, TOTAL = "data/hbk/", "grid/101x3/", "tied/*/*x3/", "hard/with-a-total/"
PAPER = "covMcd/paper/acn-0.05/n100/*/default"

FAULTS = {
    # The MCD
    "h rounded up": Fault(
        ANY,
        "covariance/mcd/factors.py",
        "half = (n + p + 1) // 2\n    return",
        "half = (n + p + 2) // 2\n    return",
        "mcd",
        FEW,
    ),
    "cut-off at 0.97": Fault(ANY, MCD, "cutoff = chi2_quantile(p)", "cutoff = chi2_quantile(p, 0.97)", "mcd", HBK),
    "only the reported cut-off wrong": Fault(
        ANY, "core/scatter.py", "cutoff=cutoff,", "cutoff=cutoff * 1.000001,", "ogk", HBK
    ),
    "nine fits kept": Fault(ANY, SEARCH, "_KEPT = 10", "_KEPT = 9", "mcd", PAPER),
    "one start fewer": Fault(
        ANY, SEARCH, "_Plan([data.rows()], h, nsamp, source)", "_Plan([data.rows()], h, nsamp - 1, source)", "mcd", HBK
    ),
    "the raw cut-off not scaled": Fault(
        ANY, MCD, "elif found.by_fast_mcd and not is_exact:", "elif False:", "mcd", FEW
    ),
    "new rows without the factor": Fault(
        ANY, "core/scatter.py", "metric=final.metric(factor)", "metric=final.metric()", "mcd", HBK
    ),
    "contributions without the factor": Fault(
        ANY, "core/metric.py", "(self.precisions / self.factor)", "self.precisions", "mcd", HBK
    ),
    "the stream not passed on": Fault(ANY, SEARCH, "self._shared[:] = stream", "pass", "mcd", HBK),
    # OGK, Olive-Hawkins and the classical estimators
    "OGK's divisor m - 1": Fault(ANY, OGK, "(size - 1) / size", "1.0", "ogk", HBK),
    "OGK's level fixed": Fault(ANY, OGK, 'chi2_quantile(p, options["beta"])', "chi2_quantile(p, 0.9)", "ogk", FEW),
    "OGK's raw factor not reported": Fault(
        ANY, OGK, "Factors(raw_factor)", "Factors()", "ogk", "CovOgk/data/hbk/default"
    ),
    "one reweighting": Fault(
        ANY,
        OH,
        'range(2 if variant.startswith("r") else 0)',
        'range(variant.startswith("r"))',
        "olive_hawkins",
        "data/*/default",
    ),
    "RMVN as RFCH": Fault(ANY, OH, 'if variant == "rmvn" else 0.5', "if False else 0.5", "olive_hawkins", HBK),
    "Pearson's divisor n": Fault(
        ANY, "covariance/classical.py", "squares, 1 / (n - 1),", "squares, 1 / n,", "pearson", HBK
    ),
    "the MAD's constant unrounded": Fault(
        ANY, "core/scales.py", "_MAD_CONSTANT = 1.4826 ", "_MAD_CONSTANT = 1.4826022 ", "mad", HBK
    ),
    "one of Qn's factors wrong": Fault(ANY, "core/scales.py", "0.66993", "0.66939", "qn", "grid/"),
    # PCA
    "shares of the kept variance": Fault(
        ANY, FINISH, "(spectrum.sum() if whole_spectrum", "(spectrum[:k].sum() if whole_spectrum", "pca", HBK
    ),
    "new rows not scaled": Fault(
        ANY,
        RESULT,
        "        subspace = self._subspace()\n",
        "        subspace = dataclasses.replace(self._subspace(), scale=self.scale**0)\n",
        "pca",
        HBK,
    ),
    "flags by the score distance alone": Fault(
        ANY, RESULT, " | (distances[1] > cutoffs[1])", "", "pca", "PcaCov/data/b*"
    ),
    "the orthogonal cut-off's power": Fault(ANY, "decomposition/subspace.py", "** 1.5", "** 1.5001", "pca", HBK),
    "the rotation matrix transposed": Fault(
        ANY,
        FINISH,
        "rotation_matrix=rotation,",
        "rotation_matrix=None if rotation is None else rotation.T,",
        "pca",
        FEW,
    ),
    # The other estimators and PCA methods
    "MRCD's divisor h": Fault(
        ANY, "covariance/mrcd/estimator.py", "consistency / (h - 1)", "consistency / h", "mrcd", HBK
    ),
    "five rounds of S": Fault(
        ANY,
        "covariance/s_search.py",
        "_FAST_ROUNDS, _DETERMINISTIC_ROUNDS = 50",
        "_FAST_ROUNDS, _DETERMINISTIC_ROUNDS = 5",
        "s_estimate",
        HBK,
    ),
    "MM stops early": Fault(ANY, "covariance/mm.py", "_LEAST_FALL = 1e-7", "_LEAST_FALL = 1e-5", "mm_estimate", HBK),
    "the MVE's quantile not interpolated": Fault(
        ANY, "covariance/subsets.py", "covering += (1 - h / data.n) * (following - covering)", "pass", "mve", HBK
    ),
    "Stahel-Donoho's exact quantile": Fault(
        ANY, "covariance/stahel_donoho.py", "(2.515517 +", "(2.5155 +", "stahel_donoho", HBK
    ),
    "Rocke's blends fewer": Fault(ANY, "kernels/reweighting.py", "_BLENDS = 10", "_BLENDS = 5", "rocke", "data/"),
    "MASS's starts fewer": Fault(
        ANY, "covariance/cov_rob.py", "_MOST_STARTS = 500, 3000", "_MOST_STARTS = 499, 3000", "cov_rob", HBK
    ),
    "ROBPCA's default alpha": Fault(
        ANY, "decomposition/robpca.py", "_DEFAULT_ALPHA = 0.75", "_DEFAULT_ALPHA = 0.72", "robpca", HBK
    ),
    "spherical PCA about a rough centre": Fault(
        ANY, "decomposition/spherical.py", "if not uses_scores and (rough :=", "if (rough :=", "spherical_pca", HBK
    ),
    "pursuit's MAD constant rounded": Fault(
        ANY, "decomposition/pursuit.py", "= 1.482602218505602,", "= 1.4826,", "pursuit_pca", "PcaGrid/*exact_center"
    ),
    "the screen passes over good starts": Fault(
        ANY, "kernels/screening.py", "- _DETERMINANT_ERROR", "+ 0.3", "mcd", PAPER
    ),
    # Only on masked data
    "no group set aside": Fault(
        "masked data", RULES, "= frozenset(Rule)\n", "= frozenset(Rule) - {Rule.GROUP}\n", "mcd", "hard/masked"
    ),
    # Only on ties
    "no search on tied data": Fault(
        TIES,
        SEARCH,
        "    fits = _search(plan)\n",
        "    fits = _search(plan._replace(starts=1) if len(np.unique(data.columns[0])) < n / 5 else plan)\n",
        "mcd",
        TIED,
    ),
    "few starts if a value repeats": Fault(
        TIES,
        SEARCH,
        "    fits = _search(plan)\n",
        "    fits = _search(plan._replace(starts=20) if len(np.unique(data.columns[0])) < n else plan)\n",
        "mcd",
        "covMcd/data/b*/default",
    ),
    "a wrong factor on tied data": Fault(
        TIES,
        OGK,
        "(size - 1) / size",
        "(size - 1) / size + 1e-6 * (len(np.unique(data.columns[0])) < n / 2)",
        "ogk",
        "tied/integers/20x2",
    ),
    "tied columns kept": Fault(
        TIES, RULES, "= frozenset(Rule)\n", "= frozenset(Rule) - {Rule.TIED_COLUMNS}\n", "mcd", "hard/60-equal/"
    ),
    "an open median ball": Fault(
        TIES,
        OH,
        "return squares <= inner,",
        "return squares < inner if inner == outer else squares <= inner,",
        "olive_hawkins",
        "tied/",
    ),
    # Only on exact fits
    "no fit within a hyperplane": Fault(
        EXACT, RULES, "= frozenset(Rule)\n", "= frozenset(Rule) - {Rule.RELATIONS, Rule.TIED_COLUMNS}\n", "mcd", TOTAL
    ),
    "a hyperplane's offset": Fault(
        EXACT,
        "core/hyperplanes.py",
        "normal, normal @ plane.anchor",
        "normal, normal @ plane.anchor + 0.1",
        "mcd",
        TOTAL,
    ),
    "a hyperplane's rows counted from 1": Fault(
        EXACT,
        "core/hyperplanes.py",
        "ExactFit(rows, normals",
        "ExactFit(rows[:-1] + 1, normals",
        "mcd",
        "hard/60-on-a-plane/",
    ),
    "new rows off a hyperplane": Fault(
        EXACT,
        "core/metric.py",
        "distances[~on_all(self.hyperplanes, values)] = np.inf",
        "distances[~on_all(self.hyperplanes, values)] = np.inf if len(values) > 16 else 0",
        "mcd",
        "hard/60-on-a-plane/",
    ),
    "a PCA flags rounding error": Fault(
        EXACT, "decomposition/subspace.py", "resolution = 1e-5 *", "resolution = 0 *", "pca", "PcaCov/data/*/default"
    ),
    # Only with threads
    "results in reverse order": Fault(
        THREADS,
        "core/threads.py",
        "for position in range(len(items))]",
        "for position in reversed(range(len(items)))]",
        "ogk",
        "grid/",
    ),
    "a wrong guess of the stream kept": Fault(
        THREADS,
        "covariance/mcd/starts.py",
        "if i and not np.array_equal(guesses[i].stream, source.stream):",
        "if False:",
        "mcd",
        "hard/many-zeros-599x4",
    ),
    # Only on large data
    "one step more on large data": Fault(
        LARGE, SEARCH, "max(12 - math.ceil", "max(13 - math.ceil", "mcd", "grid/70000x10/"
    ),
    "the best fit alone from 5,000 rows": Fault(
        LARGE, SEARCH, "_ALL_REFINED_UP_TO = 5000", "_ALL_REFINED_UP_TO = 4999", "mcd", "grid/5000x2"
    ),
    "the larger groups first": Fault(
        LARGE,
        SEARCH,
        "[(n + i) // count for i in range(count)]",
        "[(n + i) // count for i in reversed(range(count))]",
        "mcd",
        "grid/1499x3",
    ),
    "the last piece of a sum lost": Fault(
        LARGE,
        "core/threads.py",
        "*arguments), items))",
        "*arguments), items)[:-1])",
        "pearson",
        "grid/",
    ),
    # Only for one seed
    "negative seeds": Fault(
        SEED,
        "core/random.py",
        "    return _seeded(seed)\n",
        "    return _seeded(abs(seed))\n",
        "mcd",
        "grid/200x6/default",
    ),
    "the largest seed": Fault(
        SEED,
        "core/random.py",
        'seed_stream(check_integer("seed", seed,',
        'seed_stream(check_integer("seed", seed - (seed == 2**31 - 1),',
        "mcd",
        "grid/200x6/default",
    ),
}
