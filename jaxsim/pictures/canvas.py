"""What every figure is drawn on, and the file types that it can be saved as."""

import io
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from jaxsim.checks import located, require_known


def require_picture(path: Path) -> None:
    kinds = [f".{kind}" for kind in FigureCanvasBase.get_supported_filetypes() if kind != "pgf"]
    with located(path):
        require_known("picture type", path.suffix.lower(), kinds)


class Picture(Figure):
    """A figure that a notebook shows, without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
