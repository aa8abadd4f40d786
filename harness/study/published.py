"""The figures of Goryainov and Goryainova (2021), and which cells of a study they apply to."""

from functools import cache

from harness.study.distributions import Distribution
from harness.study.spec import Study, StudyEstimator, load_study

REPLICATES = 1000
ROUNDING = 0.0005

# Mean ψ from tables 1 to 3, with the scenarios in the order of paper.toml.
_MEAN_PSI: dict[int, dict[str, tuple[float, ...]]] = {
    100: {
        "pearson": (0.358, 0.442, 0.451, 0.542, 0.554, 0.849, 1.306),
        "spearman": (0.416, 0.438, 0.437, 0.483, 0.487, 0.490, 0.531),
        "mcd": (0.427, 0.420, 0.420, 0.461, 0.455, 0.418, 0.418),
        "ogk": (0.394, 0.396, 0.398, 0.430, 0.431, 0.397, 0.397),
        "olive_hawkins": (0.398, 0.396, 0.396, 0.445, 0.444, 0.398, 0.397),
    },
    1000: {
        "pearson": (0.240, 0.272, 0.392, 0.940, 0.353),
        "spearman": (0.283, 0.319, 0.338, 0.335, 0.345),
        "mcd": (0.245, 0.246, 0.245, 0.243, 0.264),
        "ogk": (0.249, 0.249, 0.249, 0.248, 0.261),
        "olive_hawkins": (0.244, 0.245, 0.244, 0.242, 0.262),
    },
}


@cache
def _paper() -> Study:
    return load_study("paper")


def _same(one: Distribution | StudyEstimator, other: Distribution | StudyEstimator) -> bool:
    unimportant = {"name", "label", "sample_sizes", "grid"}
    return one.model_dump(exclude=unimportant) == other.model_dump(exclude=unimportant)


def published_psi(study: Study, distribution: Distribution, n: int, estimator: StudyEstimator) -> float | None:
    """The paper's mean for a cell that is defined as one of the paper's, whatever it is called."""
    paper = _paper()
    if (study.correlation, study.k) != (paper.correlation, paper.k):
        return None
    if not any(_same(estimator, theirs) for theirs in paper.estimators):
        return None
    row = zip(paper.scenarios, _MEAN_PSI.get(n, {}).get(str(estimator.method), ()), strict=False)
    return next((mean for theirs, mean in row if _same(distribution, theirs)), None)


def has_paper_design(study: Study) -> bool:
    """Whether the study has just the paper's cells, under any seed and reading, so that its conclusions apply."""
    design = ("correlation", "k", "sample_sizes", "scenarios", "estimators")
    ours, theirs = study.identity(), _paper().identity()
    return all(ours[key] == theirs[key] for key in design)
