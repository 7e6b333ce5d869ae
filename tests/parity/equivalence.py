"""Equivalence over seeds, for stages whose random draws cannot be shared with R."""

import numpy as np
from scipy import stats

# Our mean may differ from R's by this many of R's seed-to-seed standard deviations: about as much
# as two runs of R can differ from each other.
MARGIN = 2.0
LEVEL = 0.05


def equivalence_gap(ours, theirs):
    """The far end of the 90% interval for the difference in means, in margins (two one-sided tests)."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    test = stats.ttest_ind(ours, theirs, equal_var=False, axis=-1)
    low, high = test.confidence_interval(1 - 2 * LEVEL)
    return np.maximum(-low, high) / (MARGIN * theirs.std(ddof=1, axis=-1))


def assert_equivalent(ours, theirs, name):
    """The last axis runs over seeds."""
    gap = equivalence_gap(ours, theirs)
    assert np.all(gap < 1), (
        f"{name}: ours {np.mean(ours, axis=-1)}, R's {np.mean(theirs, axis=-1)} "
        f"with deviation {np.std(theirs, ddof=1, axis=-1)}; gap {gap} margins"
    )
