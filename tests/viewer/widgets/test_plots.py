import numpy as np

import napari_mrs as mrs
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.widgets.plots import PlotView


def test_plots_draw_every_kind_of_series_in_either_theme(qtbot, model_viewer):
    qtbot.addWidget(view := PlotView(Display.of(model_viewer)))
    x = np.arange(4.0)
    curves = [mrs.Series(x, x, "high"), mrs.Series(x, (x, x + 1), "sd", "band")]
    view.draw(mrs.Plot("t", [*curves, mrs.Series(x, x, "p", "points")], "ppm"), ("normal", "high"))
    assert view.getViewBox().xInverted()
    columns = [mrs.Series("ab", [1, 2], "", "bars"), mrs.Series("ab", [x, x], "", "boxes")]
    view.draw(mrs.Plot("t", columns))
    assert not view.getViewBox().xInverted()
    model_viewer.theme = "light"
    assert view.grab().toImage().pixelColor(2, 2).lightness() > 200
