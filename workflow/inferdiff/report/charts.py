"""The kinds of chart. Each is built once, with Altair; the page fills it with rows and the names of its axes."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from inferdiff import locations
from inferdiff.files import build_once, code_digest, digest, write_text

_BLUE, _ORANGE = "#2f7fc1", "#d9660c"
_PALETTE = [_BLUE, _ORANGE, "#1b9e77", "#b864a8", "#a38b00", "#808791"]
_EXPORT = "window.vegaEmbed = vegaEmbed;"
_INK = "currentColor"  # so that one chart suits light, dark and print


def _specs() -> dict[str, Any]:
    import altair as alt

    base = alt.Chart(alt.NamedData("rows"))
    label = alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelLimit=150))
    value = alt.X("value:Q", title="$x", axis=alt.Axis(tickCount=5))
    x, y = (
        alt.X("x:Q", title="$x", axis=alt.Axis(tickCount=5)),
        alt.Y("y:Q", title="$y", axis=alt.Axis(tickCount=5)),
    )
    order = alt.Legend(title=None, orient="bottom", columns=3, labelLimit=90)
    colour = alt.Color("label:N", sort=None, legend=order, scale=alt.Scale(range=_PALETTE))
    line = base.mark_line(strokeWidth=1.8).encode(x, y, colour, alt.StrokeDash("label:N", sort=None, legend=order))
    phases = alt.Shape(
        "phase:N",
        sort=None,
        legend=alt.Legend(title="At the end of", orient="bottom", columns=3, symbolFillColor=_INK),
    )
    rows, tall = {"step": 20}, 170
    charts: dict[str, tuple[Any, Any]] = {
        "bars": (
            base.mark_bar(color=_BLUE, opacity=0.65).encode(
                value, label, tooltip=["label:N", "value:Q", "low:Q", "high:Q"]
            )
            + base.mark_rule(color=_INK, strokeWidth=2).encode(alt.X("low:Q", title="$x"), label, x2="high:Q"),
            rows,
        ),
        "ratios": (
            base.mark_rule(color=_INK, strokeDash=[3, 3], opacity=0.3).encode(x=alt.datum(1))
            + base.mark_rule(color=_BLUE, strokeWidth=2, clip=True).encode(
                alt.X("low:Q", title="$x"), label, x2="high:Q"
            )
            + base.mark_point(color=_BLUE, filled=True, size=60, opacity=1).encode(
                value.scale(type="log", nice=False, padding=12).axis(format=".4~g", tickCount=4),
                label,
                tooltip=["label:N", "value:Q", "low:Q", "high:Q"],
            ),
            rows,
        ),
        "samples": (base.mark_tick(color=_BLUE, opacity=0.55).encode(value.scale(zero=False), label), rows),
        "layers": (
            base.mark_bar().encode(
                value,
                label,
                color=alt.when("datum.value > 0").then(alt.value(_ORANGE)).otherwise(alt.value(_BLUE)),
                tooltip=["label:N", "value:Q"],
            ),
            {"step": 15},
        ),
        "lines": (line, tall),
        "points": (
            line
            + base.mark_point(filled=True).encode(
                x, y, alt.Color("label:N", sort=None, legend=None, scale=alt.Scale(range=_PALETTE))
            ),
            tall,
        ),
        "timeline": (
            line
            + base.mark_point(size=55, color=_INK, filled=True)
            .transform_filter("datum.phase")
            .encode(x, y, phases, tooltip=["label:N", "phase:N", "y:Q"]),
            tall,
        ),
    }
    inks = dict.fromkeys(("labelColor", "titleColor"), _INK)
    config = {
        "aria": False,
        "background": "transparent",
        "view": {"stroke": None},
        "axis": inks
        | {
            "gridColor": _INK,
            "gridOpacity": 0.12,
            "domainColor": _INK,
            "tickColor": _INK,
            "titleFontWeight": "normal",
        },
        "legend": inks | {"titleFontWeight": "normal", "layout": {"bottom": {"direction": "vertical"}}},
    }
    sizing = {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}, "config": config}
    return {
        name: {key: part for key, part in chart.to_dict(validate=False).items() if key != "$schema"}
        | sizing
        | {"height": height}
        for name, (chart, height) in charts.items()
    }


def assets() -> tuple[dict[str, Any], str]:
    """The specifications, and Vega's script. Both take seconds to make, so the cache keeps them."""

    def make(folder: Path) -> None:
        import vl_convert

        write_text(folder / "specs.json", json.dumps(_specs()))
        write_text(folder / "vega.js", vl_convert.javascript_bundle(_EXPORT))

    key = digest(code_digest("report/charts.py"), version("altair"), version("vl-convert-python"))
    folder = build_once(locations.cache() / "charts" / key, make)
    return json.loads((folder / "specs.json").read_text()), (folder / "vega.js").read_text(encoding="utf-8")
