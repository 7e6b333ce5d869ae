"""The covariates' balance between arms."""

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats
from pyrfa.data.columns import Column
from pyrfa.data.covariates import stacked
from pyrfa.effects.analysis import Analysis
from pyrfa.effects.evidence import propensities
from pyrfa.nuisance.features import IS_MISSING, NUMBER, linear_coding


def balance_table(analysis: Analysis) -> pd.DataFrame:
    """Each term's correlation with the treatment, as it is and less its expected value."""
    columns, weights = analysis.sample.columns, analysis.base.data.weights
    coding, terms = linear_coding(columns), analysis.treatment.terms

    def standard(matrix: Floats) -> Floats:
        matrix = matrix - np.average(matrix, axis=0, weights=weights)
        return matrix / np.sqrt(weights @ matrix**2) * np.sqrt(weights)[:, None]

    def label(column: Column, level: int) -> str:
        if level == NUMBER:
            return column.name
        return f"{column.name}[{'missing' if level == IS_MISSING else column.levels[level]}]"

    treatments = standard(np.hstack([terms, terms - propensities(analysis)]))
    labels = [
        label(columns[j], level) for j, level in zip(coding.sources, coding.levels, strict=True)
    ]
    return pd.DataFrame(
        standard(coding(stacked(columns))).T @ treatments, pd.Index(labels, name="term")
    )
