"""What `find_outliers` did, in sentences."""

from collections.abc import Iterator

import numpy as np

from py_estimators.core.inputs import Sample
from py_estimators.decomposition.result import PCAResult
from py_estimators.findings.cloud import Cloud


def account_of(cloud: Cloud, sample: Sample) -> tuple[str, ...]:
    return (*_of_columns(cloud, sample), *_of_transforms(cloud, sample), *_of_fit(cloud, sample))


def _of_columns(cloud: Cloud, sample: Sample) -> Iterator[str]:
    preparation = cloud.preparation
    fitted, ruled = preparation.fitted, [rule.columns[0] for rule in preparation.rules]
    if tied := [rule.columns[0] for rule in preparation.rules if len(rule.columns) == 1]:
        yield f"Left out for having few values, of which only a wild one counts: {sample.names(np.array(tied))}."
    for rule in preparation.rules:
        if len(rule.columns) > 1:
            relation = f"{sample.name(rule.columns[0])} follows from {sample.names(rule.columns[1:])}"
            violations = np.count_nonzero(rule.is_violated(sample.values))
            yield f"Left out, since {relation}. Rows that violate this, and so are flagged: {violations}."
    if len(others := np.setdiff1d(np.arange(sample.values.shape[1]), [*fitted, *ruled])):
        yield f"Left out as constant or nearly empty: {sample.names(others)}."
    if len(spiked := fitted[~np.isnan(preparation.spikes[fitted])]):
        yield f"One very frequent value, such as zero, counts as missing in {sample.names(spiked)}."
    if len(stepped := fitted[preparation.steps[fitted] > 0]):
        yield f"Ties were broken for the fit in {sample.names(stepped)}."


def _of_transforms(cloud: Cloud, sample: Sample) -> Iterator[str]:
    by_name: dict[str, list[int]] = {}
    for transform, columns in cloud.preparation.transforms:
        by_name.setdefault(str(transform), []).extend(columns)
    if by_name:
        parts = (f"{sample.names(np.array(columns))} ({name})" for name, columns in by_name.items())
        yield f"Transformed for skew: {'; '.join(parts)}."


def _of_fit(cloud: Cloud, sample: Sample) -> Iterator[str]:
    holes = np.isnan(sample.values)
    if incomplete := np.count_nonzero(holes.any(axis=1) & ~holes.all(axis=1)):
        yield f"{incomplete} incomplete rows were measured in their observed cells."
    if isinstance(cloud.fit, PCAResult):
        yield f"Each row was measured against a ROBPCA of the others, standardised and with k = {cloud.fit.k}."
    if cloud.tail:
        yield f"The p-values allow for heavy tails, like those of t with {cloud.tail.denominator:g} degrees of freedom."
