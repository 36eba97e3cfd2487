"""A circuit as a picture. Every head has a fixed place, so that two drawings of one model can be compared."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch

from filable.exchange.circuit import Circuit
from filable.models.graph import Graph

# By the input that an edge feeds: its label, its colour (Okabe and Ito's), and its bend, which keeps the three apart.
INPUTS = {
    "<q>": ("into a query", "#0072B2", 0.06),
    "<k>": ("into a key", "#009E73", 0.12),
    "<v>": ("into a value", "#D55E00", 0.18),
    "": ("into an MLP or the logits", "#555555", 0.14),
}
WIDTHS = {
    "attribution": "width: absolute score",
    "rung": "width: how early a rung holds the edge",
    "share": "width: share of the circuits",
}
DOT = "#a8a8a8"
COLUMN_INCHES, ROW_INCHES = 0.72, 0.66

Point = tuple[float, float]


def draw(circuit: Circuit, max_edges: int) -> Figure:
    graph = circuit.graph
    shown = circuit.strongest(max_edges)
    places = _places(graph)
    width = max(9.5, COLUMN_INCHES * (graph.n_heads + 3.5))
    figure = Figure(figsize=(width, ROW_INCHES * (graph.n_layers + 3) + 1.2), dpi=130, layout="constrained")
    axes = figure.add_subplot(xlim=(-0.7, graph.n_heads + 2.3), ylim=(-1.4, graph.n_layers + 0.9))
    axes.set_xticks([])
    axes.set_yticks(range(graph.n_layers), [f"layer {layer}" for layer in range(graph.n_layers)], color="#555555")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

    _draw_edges(axes, circuit, shown, places, _draw_nodes(axes, circuit, shown, places))

    size = f"{circuit.n_edges:,} edges among {len(circuit.components(circuit.holds)):,} heads and MLPs"
    key = [Line2D([], [], color=colour, linewidth=2.5, label=label) for label, colour, _ in INPUTS.values()]
    if len(shown) < circuit.n_edges:
        size += f", with only the strongest {len(shown):,} drawn"
        key.append(Line2D([], [], color=DOT, marker="o", markersize=4, linestyle="", label="joined by weaker edges"))
    lines = (line for text in (circuit.title, size) for line in textwrap.wrap(text, int(12 * width)))
    axes.set_title("\n".join(lines), fontsize=10, parse_math=False)
    if (circuit.score[shown] < 0).any():
        key.append(Line2D([], [], color="black", linestyle="--", label="ablating it helps the objective"))
    key.append(Line2D([], [], linestyle="", label=WIDTHS[circuit.score_kind]))
    figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def _places(graph: Graph) -> dict[str, Point]:
    middle = (graph.n_heads - 1) / 2
    places = {"input": (middle, -1.0), "logits": (middle, graph.n_layers + 0.4)}
    for index, name in enumerate(graph.component_names):
        layer, head = divmod(index, graph.n_heads + 1)
        is_mlp = head == graph.n_heads
        places[name] = (head + 0.5 * is_mlp, layer + 0.45 * (is_mlp and not graph.parallel_mlp))
    return places


def _draw_nodes(axes: Axes, circuit: Circuit, shown: np.ndarray, places: dict[str, Point]) -> dict[str, Patch]:
    names = np.array(circuit.graph.component_names)
    dots = np.array([places[name] for name in names])[circuit.components(circuit.holds)]
    axes.scatter(dots[:, 0], dots[:, 1], s=14, c=DOT, linewidths=0, zorder=0)
    boxes = {}
    for name in ("input", *names[circuit.components(shown)], "logits"):
        x, y = places[name]
        fill = {"a": "#ffffff", "m": "#fff3cf"}.get(name[0], "#e6e6e6")
        box = FancyBboxPatch((x - 0.3, y - 0.08), 0.6, 0.16, "round,pad=0.06", fc=fill, ec="#333333", lw=0.8, zorder=2)
        boxes[name] = axes.add_patch(box)
        axes.text(x, y, name, ha="center", va="center", fontsize=8.5, in_layout=False)
    return boxes


def _draw_edges(
    axes: Axes, circuit: Circuit, shown: np.ndarray, places: dict[str, Point], boxes: dict[str, Patch]
) -> None:
    strongest = float(np.abs(circuit.score[shown]).max()) or 1.0
    widest = 1.2 if circuit.score_kind != "attribution" else 3.3  # shares and rungs tie often at the top
    for edge in shown[::-1]:
        source, target = circuit.graph.edge_names[edge].split("->")
        destination = target.partition("<")[0]
        _, colour, bend = INPUTS[target.removeprefix(destination)]
        start, end = places[source], places[destination]
        strength = abs(float(circuit.score[edge])) / strongest
        arrow = FancyArrowPatch(
            start,
            end,
            arrowstyle="-|>",
            mutation_scale=9,
            patchA=boxes[source],
            patchB=boxes[destination],
            shrinkA=0,
            shrinkB=0,
            # Within one column, a gentle bend would pass behind the nodes on the way and seem to join them.
            connectionstyle=f"arc3,rad={bend + 0.2 * (abs(start[0] - end[0]) < 1)}",
            color=colour,
            linewidth=0.7 + widest * strength,
            alpha=0.55 + 0.3 * strength,
            linestyle="--" if circuit.score[edge] < 0 else "-",
        )
        axes.add_artist(arrow).set_in_layout(False)
