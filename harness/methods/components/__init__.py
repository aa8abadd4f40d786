"""The PCA methods that need no covariance estimate, and their parts."""

from harness.methods.components.classical import ClassicalPca
from harness.methods.components.promax import Promax
from harness.methods.components.pursuit import PursuitPca, SpatialMedian
from harness.methods.components.robpca import Robpca
from harness.methods.components.spherical import SphericalPca

SPECS = (Robpca(), SphericalPca(), PursuitPca(), ClassicalPca(), SpatialMedian(), Promax())
