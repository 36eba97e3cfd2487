"""Draws the pictures of docs/findings.md from the published results: python docs/figures/draw.py [NAME ...]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

import filable
from filable.publication import Studies
from filable.report.figures import BLUE, INK, ORANGE, WIDTH, styled
from filable.stats import flip_rate

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "analysis"))

from scale import MODELS, models  # noqa: E402
from survivors import BUDGETS, FIRST_CORE, HANNA, WANG, stated  # noqa: E402
from wider import core_by_method  # noqa: E402

BAR = 0.8  # 1 − α at the loosest tolerance, and 1 − τ at the loosest threshold


def mark_bar(axes, label=None):
    axes.axvline(BAR, color=INK, linestyle="--", linewidth=0.8, label=label)


def claims(axes, report):
    rows = report["classes"][:6]
    axes.barh([row["claim"] for row in rows], [row["share"] for row in rows], color=ORANGE, height=0.65)
    mark_bar(axes)
    axes.text(BAR - 0.02, len(rows) - 1, "needed to file", ha="right", va="center")
    axes.set(xlim=(0, 1), xlabel="Share of the claims", title="Where the circuit lies, and how large it is")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()


def heads(axes, study):
    shares = filable.load(study.folder, top=50).statistics["shared"]["component_frequency"]
    names = [[*(f"a{layer}.h{head}" for head in range(12)), f"m{layer}"] for layer in range(12)]
    grid = [[shares.get(name, 0) for name in row] for row in names]
    image = axes.imshow(grid, cmap="Blues", vmin=0, vmax=1, origin="lower")
    for layer, column in np.argwhere(np.isin(names, FIRST_CORE)):
        axes.add_patch(Rectangle((column - 0.5, layer - 0.5), 1, 1, fill=False, edgecolor=ORANGE, lw=2, clip_on=False))
    axes.set_xticks(range(13), [*map(str, range(12)), "MLP"], size=6)
    axes.set(xlabel="Head", ylabel="Layer", title="What the top 50 edges contain (the core is boxed)")
    axes.figure.colorbar(image, format=PercentFormatter(1), label="Share of the rankings", shrink=0.8)


def headline(studies):
    figure = Figure((WIDTH, 2.9), layout="constrained")
    left, right = figure.subfigures(1, 2)
    left.suptitle("Does not survive", weight="bold", size=10)
    right.suptitle("Survives", weight="bold", size=10)
    claims(left.subplots(), studies["ioi-2"].report)
    heads(right.subplots(), studies["ioi-2"])
    return figure


def classes(study, members_of, random):
    figure = Figure((WIDTH, 1.1 + 0.17 * len(members_of)), layout="constrained")
    names = list(members_of)
    for axes, top in zip(figure.subplots(1, len(BUDGETS), sharey=True), BUDGETS, strict=True):
        rows = [stated(study, tuple(members.split()), top) for members in members_of.values()]
        mark_bar(axes, "needed to file")
        axes.barh(names, [row["support"] for row in rows], color=BLUE, height=0.65, label="the whole class")
        chance = [row["chance_support"] for row in rows]
        axes.plot(chance, names, "x", color=ORANGE, ms=4, clip_on=False, label=random)
        axes.set(title=f"Top {top:,} edges", xlabel="Share of the rankings", xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
        axes.set_xticks([0, 0.5, 1])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def wang_classes(studies):
    return classes(studies["ioi-2"], WANG, "as many random heads")


def hanna_classes(studies):
    return classes(studies["greater_than-2"], HANNA, "as many random heads or MLPs")


def recoveries(study, random):
    rows = study.report["stated"]["recovery"]
    metrics, ablations = (list(dict.fromkeys(row[axis] for row in rows)) for axis in ("metric", "ablation"))
    figure = Figure((WIDTH, 2.3), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(metrics), sharey=True), metrics, strict=True):
        own = [row for row in rows if row["metric"] == metric]
        places = [ablations.index(row["ablation"]) for row in own]
        mark_bar(axes, "the loosest threshold")
        axes.hlines(places, *np.transpose([row["range"] for row in own]), color=BLUE, linewidth=1)
        axes.plot([row["median"] for row in own], places, "o", color=BLUE, ms=4, label="the circuit: median and range")
        axes.plot([row["random"] for row in own], places, "x", color=ORANGE, ms=4, label=random)
        axes.set_yticks(range(len(ablations)), ablations)
        axes.set(title=metric, xlabel="Recovery", ylim=(len(ablations) - 0.5, -0.5))
        axes.set_xlim(np.clip(axes.get_xlim(), -0.5, 1.8))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def wang_circuit(studies):
    return recoveries(studies["ioi_wang-2"], "26 random heads, every MLP")


def hanna_circuit(studies):
    return recoveries(studies["greater_than_hanna-2"], "as many random heads and MLPs")


def wide(studies):
    default, wider = studies["ioi-2"], studies["wide-2"]
    table = filable.load(wider.folder).table.query("status == 'ok'")
    core = stated(wider, FIRST_CORE, 50)
    rows = {
        "The default grid": (default.report["flip_rate"], stated(default, FIRST_CORE, 50)["support"]),
        "The wide grid": (wider.report["flip_rate"], core["support"]),
    }
    for level, own in table.groupby("selection", observed=True):
        rows[f"its selection={level}"] = flip_rate(own["claim"]), core["by_level"]["selection"][level]["support"]
    figure = Figure((WIDTH, 2.1), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, values, colour in zip((left, right), zip(*rows.values(), strict=True), (ORANGE, BLUE), strict=True):
        bars = axes.barh(list(rows), values, color=[to_rgba(colour, 1 if at < 2 else 0.5) for at in range(len(rows))])
        axes.bar_label(bars, fmt="{:.0%}", padding=2, bbox={"color": "white", "pad": 0.5})
        axes.set(xlim=(0, 1.1), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    mark_bar(right, "needed to file")
    right.legend(loc="lower center")
    left.set(title="Two analysts describe the circuit differently", xlabel="Share of the pairs (F)")
    right.set(title="The top 50 edges hold the first core", xlabel="Share of the rankings")
    return figure


def methods(studies):
    missing = {row["Method"]: (row["Missing from some"] or "").split(", ") for row in core_by_method(studies)}
    held = np.array([[part not in own for part in FIRST_CORE] for own in missing.values()])
    figure = Figure((WIDTH, 1.9), layout="constrained")
    axes = figure.subplots()
    axes.plot(*np.nonzero(held), "o", color=BLUE, label="in the top 50 edges")
    axes.plot(*np.nonzero(~held), "x", color=ORANGE, label="missing")
    axes.set_xticks(range(len(missing)), list(missing), rotation=25, ha="right")
    axes.set_yticks(range(len(FIRST_CORE)), FIRST_CORE)
    axes.set_ylim(len(FIRST_CORE) - 0.5, -0.5)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def scale(studies):
    reports = {model: studies[f"ioi_{model}-2"].report for model in MODELS if f"ioi_{model}-2" in studies}
    cores = [row["Core"] for row in models(studies)]
    colours = [ORANGE if model.startswith("pythia") else BLUE for model in reports]
    figure = Figure((WIDTH, 1.9), layout="constrained")
    flips, shares, sizes = figure.subplots(1, 3, sharey=True)
    for axes, key in ((flips, "flip_rate"), (shares, "modal_share")):
        axes.hlines(list(reports), *np.transpose([each[f"{key}_ci"] for each in reports.values()]), color=colours)
        axes.scatter([each[key] for each in reports.values()], list(reports), color=colours, s=16)
        axes.set(xlim=(0, 1), xlabel="With its 95% interval")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    mark_bar(shares)
    shares.text(BAR + 0.02, 0, "needed\nto file", va="center", size=7)
    sizes.bar_label(sizes.barh(list(reports), cores, color=colours, height=0.65), padding=2)
    flips.set(title="Pairs that disagree (F)", ylim=(len(reports) - 0.5, -0.5))
    shares.set(title="The commonest claim (π*)")
    sizes.set(title="The core of the top 50 edges", xlabel="Heads and MLPs")
    return figure


if __name__ == "__main__":
    published = Studies.of(HERE.parents[1])
    with styled():
        for draw in (headline, wang_classes, hanna_classes, wang_circuit, hanna_circuit, wide, methods, scale):
            if draw.__name__ in sys.argv or not sys.argv[1:]:
                draw(published).savefig(HERE / f"{draw.__name__}.png", dpi=160, metadata={"Software": None})
