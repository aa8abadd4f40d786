import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.covariance import MinCovDet
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from py_estimators import DroppedRowsWarning, InputError, mcd, ogk, olive_hawkins, pca
from py_estimators.sklearn import MCD, OGK, OliveHawkins, RobustPCA

X = np.random.default_rng(0).standard_t(3, size=(120, 4))
FRAME = pd.DataFrame(X, columns=list("abcd"), index=range(100, 220))


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
@parametrize_with_checks([MCD(), OGK(), OliveHawkins(), RobustPCA(), RobustPCA(1, estimator=OGK())])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "fit"),
    [
        (MCD(), lambda: mcd(X)),
        (MCD(random_state=7, alpha=0.75, nsamp=3), lambda: mcd(X, seed=7, alpha=0.75, nsamp=3)),
        (OGK(scale="mad"), lambda: ogk(X, scale="mad")),
        (OliveHawkins(variant="rmvn"), lambda: olive_hawkins(X, variant="rmvn")),
    ],
)
def test_a_class_gives_its_functions_numbers(model, fit):
    expected = fit()
    flags = model.fit_predict(X) == -1
    np.testing.assert_array_equal(model.covariance_, expected.covariance)
    np.testing.assert_array_equal(flags, expected.outliers)
    np.testing.assert_allclose(model.mahalanobis(X), expected.distances)
    np.testing.assert_allclose(model.precision_ @ model.covariance_, np.eye(4), atol=1e-12)


def test_mcd_has_what_min_cov_det_has():
    theirs, ours = (model(support_fraction=0.8, random_state=0).fit(FRAME) for model in (MinCovDet, MCD))
    assert theirs.get_params().keys() <= ours.get_params().keys()
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    assert ours.raw_support_.sum() == theirs.raw_support_.sum() == 96
    assert ours.score(FRAME) == pytest.approx(theirs.score(FRAME), rel=0.1)
    assert ours.error_norm(ours.covariance_) == 0


@pytest.mark.parametrize("options", [{"assume_centered": True}, {"support_fraction": 0.3}])
def test_what_covmcd_cannot_do_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MCD(**options).fit(X)


def test_masked_rows_are_left_out_and_never_called_regular():
    masked = np.ma.array(X, mask=False)
    masked[0, 0] = np.ma.masked
    with pytest.warns(DroppedRowsWarning):
        model = MCD().fit(masked)
    np.testing.assert_array_equal(model.location_, mcd(X[1:]).center)
    assert model.predict(masked)[0] == -1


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
