"""The picture of `fit`."""

import numpy as np
from matplotlib.figure import Figure

from jaxsim.checks import InputError
from jaxsim.estimate.fitting import Fit
from jaxsim.pictures.histories import histories


def fit_figure(result: Fit, title: str) -> Figure:
    after = result.prediction
    before = result.prediction_before
    if after is None or before is None:
        raise InputError(f"nothing was scored, so there is no picture: {'; '.join(result.notes)}")
    figure = Figure(figsize=(12, 9), layout="constrained")
    figure.suptitle(title, parse_math=False)
    models = {"fitted aircraft": after.predicted, "aircraft as given": before.predicted}
    panels = histories(figure, after.measured, models)
    for name, axes in panels.items():
        scores = (each.r_squared.get(name, np.nan) for each in (after, before))
        axes.set_title("R² {:.3f}, from {:.3f}".format(*scores), size="medium", loc="right")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
