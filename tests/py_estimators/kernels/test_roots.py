import subprocess

import numpy as np

from py_estimators.kernels.roots import find_root
from r_bridge import RChoice

SCRIPT = """
for (a in 10^seq(2, 4, length.out = 200)) for (b in c(0, 0.3)) {
  root <- uniroot(function(x) (x + (1 - x) * a) / (x + (1 - x) * b) - 120, c(1e-5, 0.99))$root
  cat(sprintf("%.17g ", c(a, b, root)))
}
"""


def test_the_search_stops_where_uniroot_does(tmp_path):
    (tmp_path / "roots.R").write_text(SCRIPT)
    printed = subprocess.check_output([RChoice().prepare() / "bin" / "Rscript", "--vanilla", tmp_path / "roots.R"])
    problems = np.array(printed.split(), float).reshape(400, 3)
    found = [
        find_root(lambda x, a=a, b=b: (x + (1 - x) * a) / (x + (1 - x) * b) - 120, 1e-5, 0.99) for a, b, _ in problems
    ]
    np.testing.assert_allclose(found, problems[:, 2], rtol=1e-13)
