"""The usual pictures of data and models, drawn with matplotlib (the extra `plot`).

Each function takes tensors, arrays, lists or pandas objects, draws on `ax` or on a new figure,
and returns the figure.
"""

from tinygrad_like._common._extras import needs

with needs("plot"):
    from tinygrad_like.plot._style import COLORS
    from tinygrad_like.plot.classification import confusion_matrix, decision_boundary, histogram
    from tinygrad_like.plot.explanations import attribution, weights
    from tinygrad_like.plot.regression import fit
    from tinygrad_like.plot.training import curves

__all__ = [
    "COLORS",
    "attribution",
    "confusion_matrix",
    "curves",
    "decision_boundary",
    "fit",
    "histogram",
    "weights",
]
