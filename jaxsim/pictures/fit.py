"""The picture of `fit`."""

import numpy as np
from matplotlib.figure import Figure

from jaxsim.estimate.fitting import Fit
from jaxsim.pictures.histories import histories


def fit_figure(result: Fit, title: str) -> Figure:
    after, before = result.prediction, result.prediction_before
    assert after is not None and before is not None
    figure = Figure(figsize=(12, 9), layout="constrained")
    figure.suptitle(title, parse_math=False)
    models = {"fitted aircraft": after.predicted, "aircraft as given": before.predicted}
    panels = histories(figure, after.measured, models)
    for name, axes in panels.items():
        scores = (each.r_squared.get(name, np.nan) for each in (after, before))
        axes.set_title("R² {:.3f}, from {:.3f}".format(*scores), size="medium", loc="right")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
