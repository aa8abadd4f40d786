"""Each class of fit is saved by R itself, whole and with one entry changed."""

import numpy as np
import pandas as pd
import pytest

from harness.methods.user import user_method
from harness.model.case import Dataset
from harness.model.errors import UsageError
from harness.sides import LiveR
from harness.userdata import compare
from r_bridge import RChoice

FITS = {
    "covMcd": "covMcd(X)",
    "covMcd-options": "covMcd(X, alpha = 0.75, use.correction = FALSE, nsamp = 'deterministic')",
    "covMcd-raw": "covMcd(X, raw.only = TRUE)",
    "covMcd-one-column": "covMcd(X[, 1])",
    "covMcd-missing": "covMcd(replace(X, c(3, 100), NA))",
    "covMcd-large": "covMcd(matrix(rt(120000, 5), ncol = 4), nsamp = 5)",
    "CovMcd": "CovMcd(as.data.frame(X))",
    "CovOgk": "CovOgk(X)",
    "CovOgk-options": "CovOgk(X, control = CovControlOgk(niter = 1, beta = 0.95, smrob = 's_mad'))",
    "CovClassic": "CovClassic(X)",
    "CovMve": "CovMve(X)",
    "CovSest": "CovSest(X)",
    "CovSest-sdet": "CovSest(X, method = 'sdet', bdp = 0.25)",
    "CovMMest": "CovMMest(X)",
    "CovMrcd": "CovMrcd(X, rho = 0.1)",
    "CovMrcd-target": "CovMrcd(X, target = 'equicorrelation', rho = 0.2)",
    "PcaClassic": "PcaClassic(X, k = 2, scale = TRUE)",
    "PcaClassic-all": "PcaClassic(X)",
    "PcaCov": "PcaCov(X, k = 2, scale = TRUE, crit.pca.distances = 0.99)",
    "PcaHubert": "PcaHubert(X, k = 2)",
    "PcaHubert-all": "PcaHubert(X, k = 3)",
    "PcaLocantore": "PcaLocantore(X, k = 2)",
    "PcaGrid": "PcaGrid(X, k = 2)",
    "PcaProj": "PcaProj(X, k = 1)",
}
EDITS = {"Cov": ("cov", "center"), "cov": ("cov", "center"), "Pca": ("eigenvalues", "loadings", "center", "sd")}
SCRIPT = """
suppressMessages(library(rrcov))
edited <- function(fit, part) {
  change <- function(value) replace(value, 1, if (value[1] %in% 0:1) !value[1] else value[1] * 1.001 + 1e-3)
  if (isS4(fit)) attr(fit, part) <- change(attr(fit, part)) else fit[[part]] <- change(fit[[part]])
  fit
}
save_fit <- function(X, call, folder, name, parts) {
  colnames(X) <- c("a", "b", "c")
  fit <- eval(str2lang(call))
  saveRDS(fit, file.path(folder, paste0(name, ".rds")))
  for (part in parts) saveRDS(edited(fit, part), file.path(folder, paste0(name, "-", part, ".rds")))
  1
}
"""


@pytest.fixture(scope="module")
def X(samples):
    return samples.tables["hbk"].values[:, :3]


@pytest.fixture(scope="module")
def save(X, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    (folder / "save.R").write_text(SCRIPT)
    method = user_method(print, f"{folder / 'save.R'}:save_fit")

    def saved(name, call, parts=(), r=None):
        options = {"call": call, "folder": str(folder), "name": name, "parts": list(parts)}
        outcome = LiveR(r or RChoice()).run(method.case(Dataset("hbk", X), options))
        assert outcome.fields, outcome.message
        return folder / f"{name}.rds"

    return saved


@pytest.fixture(scope="module")
def frame(X):
    return pd.DataFrame(X, columns=["a", "b", "c"])


def remarks(comparison):
    return " ".join(comparison.results["cases"][0]["remarks"])


@pytest.mark.parametrize("name", FITS)
def test_a_saved_fit_is_confirmed_and_an_edited_one_is_not(save, frame, name):
    parts, data = EDITS[name[:3]], frame if name.startswith("Pca") else None
    path = save(name, FITS[name], parts)
    comparison = compare(path, fitted_to=data)
    assert comparison.conforms, comparison.results["cases"][0]["reason"]
    assert "A match confirms" in remarks(comparison)
    for part in parts:
        assert set(compare(path.with_stem(f"{name}-{part}"), fitted_to=data).verdicts.values()) == {"mismatch"}, part


def test_it_says_what_is_not_confirmed_and_which_convention_made_the_fit(save):
    current = compare(save("current", "covMcd(X)"))
    assert "does not confirm that the subset is the best" in remarks(current)
    assert "0.99-0 or later" in remarks(current)
    older = compare(save("older", "covMcd(X)", r=RChoice(robustbase="0.95")))
    assert older.conforms
    assert "before 0.99-0" in remarks(older)


@pytest.mark.parametrize("row", [1, 500])
def test_an_edited_subset_is_a_mismatch(save, row):
    path = save("subset", f"{{fit <- covMcd(X); fit$best[1] <- {row}L; fit}}")
    assert compare(path).verdicts == {"covMcd": "mismatch"}


WITH_FLAGS = "{{fit <- {}(X); fit@mah <- getDistance(fit); fit@flag <- getFlag(fit); fit}}"


@pytest.mark.parametrize(
    ("call", "parts"),
    [
        *((WITH_FLAGS.format(kind), ("wt", "mah", "flag", "n.obs", "quan")) for kind in ("CovMcd", "CovMve")),
        *((WITH_FLAGS.format(kind), ("mah", "flag")) for kind in ("CovClassic", "CovOgk", "CovMMest", "CovMrcd")),
        (WITH_FLAGS.format("CovSest"), ("mah", "flag", "kp")),
        ("PcaCov(X, k = 2)", ("flag", "k", "eig0", "totvar0")),
        ("PcaClassic(X)", ("flag", "od", "eig0", "totvar0")),
    ],
)
def test_every_part_that_follows_from_the_others_is_checked(save, frame, call, parts):
    path, data = save("parts", call, parts), frame if call.startswith("Pca") else None
    assert compare(path, fitted_to=data).conforms
    for part in parts:
        assert set(compare(path.with_stem(f"parts-{part}"), fitted_to=data).verdicts.values()) == {"mismatch"}, part


@pytest.mark.parametrize(
    "call",
    [
        "covMcd(matrix(rt(900, 3), 300), wgtFUN = 'sm1.adaptive')",
        "CovOgk(X, control = CovControlOgk(svrob = 'qc'))",
        "CovMMest(X, maxiter = 2)",
    ],
)
def test_an_option_that_we_lack_is_said_to_be_so_and_is_no_mismatch(save, call):
    (case,) = compare(save("option", call)).results["cases"]
    assert (case["verdict"], "we do not support" in case["reason"]) == ("not_run", True)


def test_a_fit_without_its_data_needs_them(save, frame):
    path = save("pca", "PcaHubert(X, k = 2)")
    with pytest.raises(UsageError, match="--data"):
        compare(path)
    with pytest.raises(UsageError, match="75 × 3"):
        compare(path, fitted_to=frame[1:])
    assert compare(path, fitted_to=frame.assign(other=np.sin(frame.a))[["other", "c", "b", "a"]]).conforms
    assert not compare(path, fitted_to=frame + 0.01).conforms


@pytest.mark.parametrize("call", ["CovSde(X)", "CovSest(X, method = 'rocke')"])
def test_a_method_that_we_lack_is_refused(save, call):
    with pytest.raises(UsageError, match=r"[Ww]e (can check|have)"):
        compare(save("other", call))


def test_an_exact_fit_is_not_passed(save):
    assert compare(save("exact", "covMcd(cbind(X, X[, 1]))")).verdicts == {"covMcd": "not_run"}


def test_the_command(save, frame, robconform, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    done = robconform("compare", save("command", "PcaCov(X, k = 2)"), "--data", "data.csv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "It does not confirm" in done.stdout
    assert "It does not confirm" in (tmp_path / "robconform-compare" / "report.md").read_text()
