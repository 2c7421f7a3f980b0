"""Pictures of what `tg.explain` finds."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure

from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like.explain._inputs import to_image
from tinygrad_like.explain.lime import Explanation
from tinygrad_like.plot import _data, _style

AGAINST, FOR = _style.COLORS[0], _style.COLORS[5]


def attribution(
    image: Any, values: Any, *, title: str | None = None, ax: Axes | None = None
) -> Figure:
    """`values` over a grey copy of the image: orange for the output, blue against it.

    `values` is an Explanation, or has the image's height and width; channels are added up.
    """
    image = to_image(image, "image")
    values = to_image(values.attribution if isinstance(values, Explanation) else values, "values")
    if values.shape[-2:] != image.shape[-2:]:
        raise ValueError(
            f"values has shape {tuple(values.shape)}, and the image {tuple(image.shape)}; "
            "their heights and widths must agree"
        )
    grey, heat = _one_channel(image), _one_channel(values)
    largest = float(heat.abs().max()) or 1.0
    # No attribution is clear, so the image shows through.
    shades = [to_rgba(AGAINST, 0.9), to_rgba(AGAINST, 0), to_rgba(FOR, 0), to_rgba(FOR, 0.9)]
    stops = list(zip((0, 0.5, 0.5, 1), shades, strict=True))
    signed = bool((heat < 0).any())
    colors = LinearSegmentedColormap.from_list("attribution", stops if signed else shades[2:])

    ax = _style.axes_or_new(ax, (5.2, 4.2))
    ax.imshow(grey.numpy(), "gray", alpha=0.4, interpolation="nearest")
    lowest = -largest if signed else 0
    overlay = ax.imshow(heat.numpy(), colors, vmin=lowest, vmax=largest, interpolation="nearest")
    label = "against  ←  attribution  →  for" if signed else "attribution"
    ax.figure.colorbar(overlay, label=label, shrink=0.8)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return _style.finish(ax, title, None, None)


def weights(
    values: Any,
    names: Any = None,
    *,
    top: int = 10,
    title: str | None = None,
    xlabel: str = "effect on the output",
    ax: Axes | None = None,
) -> Figure:
    """Bars for the `top` largest of an Explanation's weights, or of one value for each name."""
    require_count("weights", "top", top)
    if isinstance(values, Explanation):
        values, names = values.weights, values.names if names is None else names
    sizes = _data.vector(values, "values")
    if names is None:
        named = hasattr(values, "iloc")
        names = values.index if named else [f"column {j}" for j in range(len(sizes))]
    names = [str(name) for name in names]
    _data.check_lengths(values=sizes, names=names)
    order = sizes.abs().argsort(descending=True, stable=True)[:top].tolist()
    lengths = sizes[order].tolist()

    ax = _style.axes_or_new(ax, (6.4, 1.4 + 0.34 * len(order)))
    bars = ax.barh(range(len(order)), lengths, color=[FOR if w > 0 else AGAINST for w in lengths])
    ax.bar_label(bars, [f"{length:+.3g}" for length in lengths], padding=3, fontsize=9)
    ax.set_yticks(range(len(order)), [names[j] for j in order], **_style.LITERAL)
    ax.yaxis.set_inverted(True)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    return _style.finish(ax, title, xlabel, None)


def _one_channel(image: Tensor) -> Tensor:
    return image.double().sum(0) if image.ndim == 3 else image.double()
