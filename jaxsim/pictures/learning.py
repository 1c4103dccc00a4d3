"""The learning curve."""

import numpy as np

from jaxsim.pictures.canvas import Picture


def learning_figure(steps: np.ndarray, costs: np.ndarray) -> Picture:
    figure = Picture(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    span = max(len(costs) // 40, 1)
    axes.plot(steps, costs, color="0.8", linewidth=0.6, label="each update")
    smooth = (np.convolve(values, np.ones(span) / span, "valid") for values in (steps, costs))
    axes.plot(*smooth, label=f"mean of {span}")
    axes.set(xlabel="actions simulated", ylabel="mean cost of a step", title="Learning curve")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
