import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import is_outlier_detector
from sklearn.covariance import MinCovDet
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import py_estimators as functions
from py_estimators import DroppedRowsWarning, InputError, mcd, ogk, outlier_test, pca
from py_estimators import sklearn as classes
from py_estimators.inference import calibration, simulation
from py_estimators.sklearn import MCD, OGK, RobustPCA

X = np.random.default_rng(0).standard_t(3, size=(120, 4))
NEW = np.random.default_rng(1).standard_t(3, size=(300, 4))
FRAME = pd.DataFrame(X, columns=list("abcd"), index=range(100, 220))


@pytest.fixture(autouse=True, scope="module")
def short_simulations():
    """These tests are of the interface, on many sizes of data; those of `outlier_test` check the level."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation, "sample_count", lambda n, p: 1 + 1000 // n)
        yield
    calibration._simulated.cache_clear()


def checked(name):
    """The checks want some outliers among three tight clusters, where a test at 2.5% may rightly find none."""
    model = getattr(classes, name)()
    return model.set_params(level=0.25) if is_outlier_detector(model) else model


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
@pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")
@parametrize_with_checks([*map(checked, classes.__all__), RobustPCA(1, estimator=OGK())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "function", "options"),
    [
        ("MCD", "mcd", {}),
        ("MCD", "mcd", {"alpha": 0.75, "nsamp": 3, "as_r": True}),
        ("OGK", "ogk", {"scale": "mad"}),
        ("OliveHawkins", "olive_hawkins", {"variant": "rmvn"}),
        ("MRCD", "mrcd", {"rho": 0.2}),
        ("SEstimator", "s_estimate", {"breakdown": 0.25}),
        ("MMEstimator", "mm_estimate", {"efficiency": 0.9}),
        ("SEstimator", "s_estimate", {"method": "rocke", "rejection": 0.05}),
        ("MEstimator", "m_estimate", {"rejection": 0.1}),
        ("StahelDonoho", "stahel_donoho", {"beta": 0.99}),
        ("MVE", "mve", {"nsamp": 20}),
        ("CovRob", "cov_rob", {"method": "mcd", "nsamp": 50}),
    ],
)
def test_a_detector_gives_its_functions_numbers_and_the_tests_flags(name, function, options):
    model, expected = getattr(classes, name)(level=0.1, **options), getattr(functions, function)(X, **options)
    fitted, new = outlier_test(expected, level=0.1).outliers, outlier_test(expected, NEW, level=0.1).outliers
    assert is_outlier_detector(model)
    np.testing.assert_array_equal(model.fit_predict(X) == -1, fitted)
    np.testing.assert_array_equal(model.predict(np.vstack([NEW, X[::-1]])) == -1, [*new, *fitted[::-1]])
    assert model.estimate_.options == expected.options
    np.testing.assert_array_equal(model.covariance_, expected.covariance)
    np.testing.assert_array_equal(model.score_samples(NEW), -expected.mahalanobis(NEW))
    np.testing.assert_allclose(model.precision_ @ model.covariance_, np.eye(4), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "function", "options"),
    [
        ("RobustPCA", "pca", {"standardize": True}),
        ("ROBPCA", "robpca", {"alpha": 0.9}),
        ("SphericalPCA", "spherical_pca", {"as_r": True}),
        ("PursuitPCA", "pursuit_pca", {"search": "rows"}),
        ("ClassicalPCA", "classical_pca", {"quantile": 0.99}),
    ],
)
def test_a_transformer_gives_its_functions_numbers(name, function, options):
    model, expected = getattr(classes, name)(2, **options).fit(X), getattr(functions, function)(X, k=2, **options)
    assert model.result_.options == expected.options
    np.testing.assert_array_equal(model.transform(NEW), expected.project(NEW).scores)


def test_random_state_is_rs_seed():
    np.testing.assert_array_equal(MCD(random_state=7, nsamp=1).fit(X).location_, mcd(X, seed=7, nsamp=1).center)


def test_the_score_with_labels_is_the_accuracy():
    model, truth = MCD().fit(X), np.ones(len(NEW))
    assert model.score(NEW, truth) == np.mean(model.predict(NEW) == 1)
    assert model.score(NEW, truth, sample_weight=model.predict(NEW) == 1) == 1


def test_wide_data_are_scored_without_a_covariance_matrix():
    wide = np.random.default_rng(2).normal(size=(24, 30_000))  # reading the covariance would be refused
    wide[[0, -1]] += 1
    flags = classes.MRCD(level=0.001).fit(wide[:20]).predict(wide)
    assert np.flatnonzero(flags == -1).tolist() == [0, 23]


def test_mcd_has_what_min_cov_det_has():
    theirs, ours = (model(support_fraction=0.8, random_state=0).fit(FRAME) for model in (MinCovDet, MCD))
    assert theirs.get_params().keys() <= ours.get_params().keys()
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    assert ours.raw_support_.sum() == theirs.raw_support_.sum() == 96
    assert ours.score(FRAME) == pytest.approx(theirs.score(FRAME), rel=0.1)
    assert ours.error_norm(ours.covariance_) == 0


@pytest.mark.parametrize("options", [{"assume_centered": True}, {"support_fraction": 0.3}, {"level": 2}])
def test_what_covmcd_cannot_do_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MCD(**options).fit(X)


def test_masked_cells_are_missing():
    masked = np.ma.array(X, mask=False)
    masked[0, 0] = np.ma.masked
    with pytest.warns(DroppedRowsWarning):
        model = MCD().fit(masked)
    np.testing.assert_array_equal(model.location_, mcd(X[1:]).center)
    assert model.mahalanobis(masked)[0] == model.mahalanobis([[np.nan, *X[0, 1:]]])[0]


def test_pipeline_with_pandas_output_survives_pickling():
    pipeline = make_pipeline(RobustScaler(), RobustPCA(2, estimator=OGK())).set_output(transform="pandas").fit(FRAME)
    scores = pickle.loads(pickle.dumps(pipeline)).transform(FRAME)
    assert list(scores.columns) == ["robustpca0", "robustpca1"]
    assert scores.index.equals(FRAME.index)
    np.testing.assert_allclose(scores, pca(RobustScaler().fit_transform(X), estimator=ogk, k=2).scores, atol=1e-12)


@pytest.mark.parametrize("standardize", [False, True])
def test_inverse_transform(standardize):
    model = RobustPCA(standardize=standardize).fit(X)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)


def test_grid_search():
    assert np.isfinite(GridSearchCV(MCD(), {"alpha": [0.5, 0.9]}, cv=2).fit(X).best_score_)


def test_the_score_leaves_out_incomplete_rows_as_the_fit_does():
    model, holed = MCD().fit(X), np.vstack([X, [1, 2, np.nan, 4]])
    with pytest.warns(DroppedRowsWarning):
        score = model.score(holed)
    assert score == pytest.approx(multivariate_normal(model.location_, model.covariance_).logpdf(X).mean())


def test_whole_results_keep_a_frames_labels():
    pd.testing.assert_series_equal(MCD().fit(FRAME).estimate_.distances, mcd(FRAME).distances)
    pd.testing.assert_frame_equal(RobustPCA(2).fit(FRAME).result_.loadings, pca(FRAME, k=2).loadings)


@pytest.mark.parametrize("estimator", [MCD, MinCovDet()])
def test_robust_pca_names_the_estimators_that_it_takes(estimator):
    with pytest.raises(InputError, match=r"must be MCD\(\)"):
        RobustPCA(estimator=estimator).fit(X)


@pytest.mark.parametrize("level", [0, 1])
def test_a_detectors_level_lies_between_zero_and_one(level):
    with pytest.raises(InputError, match="level"):
        OGK(level=level).fit(X)


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_the_precision_is_the_inverse_in_any_units_and_zero_for_a_constant():
    rows = np.column_stack([X[:, :2] * [1e-6, 1e6], np.ones(len(X))])
    model = OGK().fit(rows)
    np.testing.assert_allclose(model.precision_[:2, :2], np.linalg.inv(model.covariance_[:2, :2]))
    assert not model.precision_[2].any()


@pytest.mark.parametrize("as_r", [False, True])
def test_a_pca_passes_as_r_to_the_detector_inside(as_r):
    assert RobustPCA(estimator=OGK(), as_r=as_r).fit(X).result_.estimate.options["as_r"] == as_r


def test_a_pca_tests_its_fitted_rows_as_such_at_its_quantile():
    model = classes.ClassicalPCA(2, quantile=0.6).fit(X[:30])
    flags = outlier_test(model.result_, level=0.4).outliers
    assert model.predict(X[:30]).tolist() == np.where(flags, -1, 1).tolist()
    assert (flags != model.result_.project(X[:30]).outliers).any()


def test_a_support_fraction_is_at_most_one():
    with pytest.raises(InputError, match="support_fraction"):
        MCD(support_fraction=1.5).fit(X)
