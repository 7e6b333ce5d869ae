"""Each plot draws the fit's own numbers on the axes that it is given."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import pyrfa
from pyrfa import plots
from tests.frames import with_outcomes

ODD = r"$\x2$ <b>"
DATA = with_outcomes(400, missing=0.03).rename(columns={"x2": ODD})
Z = f"x1 + `{ODD}` + site"


def grow(model, family="gaussian", **settings):
    return pyrfa.effect_forest(f"{model} | {Z}", DATA, family, ntree=40, random_state=1, **settings)


@pytest.fixture(scope="module")
def forest():
    return grow("y ~ arm")


def drawn(plot, *arguments):
    ax = Figure().subplots()
    assert plot(*arguments, ax=ax) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_effects(forest):
    assert sum(bar.get_height() for bar in drawn(plots.plot_effects, forest).patches) == 400
    assert np.isin(drawn(plots.plot_sorted, forest).lines[0].get_ydata(), forest.predict()).all()
    ax = drawn(plots.plot_density, {"naive": grow("y ~ arm", centering="none"), "centred": forest})
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines]
    assert areas == pytest.approx([1, 1], abs=0.02) and "mean difference" in ax.get_xlabel()


@pytest.mark.parametrize("position", [1, 2])
def test_dependence(forest, position):
    name = forest.covariates().columns[position]
    line = drawn(plots.plot_dependence, forest, name).lines[-1]
    np.testing.assert_array_equal(line.get_ydata(), forest.partial_dependence(name).iloc[:, 0])


def test_overlap_and_importance(forest):
    bars = drawn(plots.plot_overlap, forest).patches
    assert sum(bar.get_height() * bar.get_width() for bar in bars) == pytest.approx(2)
    assert sum(
        bar.get_width() for bar in drawn(plots.plot_importance, forest).patches
    ) == pytest.approx(200)


def test_a_patients_outcome_under_each_arm():
    cox, ordinal = grow("Surv(time, status) ~ arm", "cox"), grow("stage ~ arms", "ordinal")
    line = drawn(plots.plot_outcome, cox, DATA[:1]).lines[1]
    np.testing.assert_allclose(
        line.get_ydata(), cox.outcomes(DATA[:1]).survival(line.get_xdata())["treated"].iloc[0]
    )
    heights = [bar.get_height() for bar in drawn(plots.plot_outcome, ordinal, DATA[:1]).patches]
    np.testing.assert_allclose(heights, ordinal.outcomes(DATA[:1]).probabilities().iloc[0])


def test_a_tree_shows_each_leaf_and_results_are_tables_in_a_notebook(forest):
    tree = pyrfa.effect_tree(f"y ~ arm | {Z}", DATA, centering="none")
    texts = {text.get_text() for text in drawn(plots.plot_tree, tree).texts}
    assert len(tree.leaves()) > 1 and set(tree.leaf_texts().values()) <= texts
    fit = pyrfa.rfa("y ~ arm + x1", DATA, num_trees=30)
    assert drawn(plots.plot_residuals, fit).lines[1].get_label() == f"Slope: {fit.ate:.3g}"
    shown = [result._repr_html_() for result in (fit, tree, forest.average_effect())]
    for page in (*shown, forest._repr_mimebundle_()["text/html"]):
        assert "<table" in page and "$ <b>" not in page
