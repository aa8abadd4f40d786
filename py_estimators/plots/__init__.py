"""Diagnostic plots. Each draws on `ax`, or on a new figure, and returns the Matplotlib axes."""

from py_estimators.plots.canvas import FLAGGED, GUIDE, REGULAR, flagged_scatter
from py_estimators.plots.components import biplot, loadings_plot, outlier_map, score_plot, scree_plot
from py_estimators.plots.distances import distance_plot, index_plot, qq_plot, tolerance_ellipse

__all__ = [
    "FLAGGED",
    "GUIDE",
    "REGULAR",
    "biplot",
    "distance_plot",
    "flagged_scatter",
    "index_plot",
    "loadings_plot",
    "outlier_map",
    "qq_plot",
    "score_plot",
    "scree_plot",
    "tolerance_ellipse",
]
