"""The kinds of chart, in Vega-Lite. The page fills one with rows, and puts the axes' names in place of $x and $y."""

from pathlib import Path
from typing import Any

from inferdiff import locations
from inferdiff.cache import build_once
from inferdiff.files import digest, write_text

Spec = dict[str, Any]
_BLUE, _ORANGE, _GREY = "#2f7fc1", "#d9660c", "#808791"
_INK = "currentColor"  # so that one chart suits light, dark and print
_LIMIT, _NO_LIMIT = {"filter": "datum.label == null"}, {"filter": "datum.label != null"}
_EXPORT = "window.vegaEmbed = vegaEmbed;"


def _number(field: str, title: str = "$x", **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "axis": {"tickCount": 5}} | more


def _name(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "sort": None, "title": None} | more


def _mark(kind: str, encoding: Spec, **look: Any) -> Spec:
    return {"mark": {"type": kind} | look, "encoding": encoding}


def _steps() -> list[Spec]:
    """The axis always spans 0.8× to 1.25×, so that noise does not look like a step."""
    axis = {"labelExpr": "format(datum.value, '.2~r') + '×'", "tickCount": 4, "labelOverlap": "greedy"}
    y = _number("y", scale={"type": "log", "base": 2, "nice": False, "padding": 8}, axis=axis) | {"title": None}
    x = _name("version", axis={"labelAngle": 0, "labelLimit": 64, "labelOverlap": "greedy"}, scale={"padding": 0.3})
    states = {"domain": ["regressed", "improved", "other"], "range": [_ORANGE, _BLUE, _GREY]}
    place = {"x": x, "y": y, "color": _name("state", scale=states, legend=None)}
    return [
        *(_mark("rule", {"y": {"datum": level}}, color=_INK, opacity=0.3 * (level == 1)) for level in (0.8, 1, 1.25)),
        _mark("line", place | {"detail": _name("label")}, strokeWidth=2),
        _mark("point", place | {"tooltip": _name("text")}, filled=True, size=36, opacity=1),
    ]


def _specs() -> dict[str, Spec]:
    row = {"y": _name("label", axis={"labelLimit": 170}), "tooltip": _name("text")}
    value, interval = row | {"x": _number("value")}, row | {"x": _number("low"), "x2": {"field": "high"}}
    ratio = _number(
        "value", scale={"type": "log", "nice": False, "padding": 12}, axis={"format": ".3~g", "tickCount": 5}
    )
    spread = _number(
        "value", scale={"type": "log", "nice": False, "padding": 6}, axis={"format": ".3~r", "tickCount": 5}
    )
    legend = {"orient": "bottom", "columns": 3, "labelLimit": 90}
    colour = _name("label", legend=legend, scale={"range": [_BLUE, _ORANGE, "#1b9e77", "#b864a8", "#a38b00", _GREY]})
    place = {"x": _number("x"), "y": _number("y", "$y")}
    line = _mark("line", place | {"color": colour, "strokeDash": _name("label", legend=legend)}, strokeWidth=1.8)
    phase = _name("phase", title="At the end of", legend=legend | {"symbolFillColor": _INK})
    changes = {"domain": ["slower", "faster", "noise"], "range": [_ORANGE, _BLUE, f"{_GREY}55"]}
    by_row = {
        "bars": [_mark("bar", value, color=_BLUE, opacity=0.65), _mark("rule", interval, color=_INK, strokeWidth=2)],
        "ratios": [
            _mark("rule", {"x": {"datum": 1}}, color=_INK, strokeDash=[3, 3], opacity=0.3),
            _mark("tick", row | {"x": _number("limit")}, color=_ORANGE, thickness=2, opacity=1),
            _mark("rule", interval, color=_BLUE, strokeWidth=2),
            _mark("point", row | {"x": ratio}, color=_BLUE, filled=True, size=60, opacity=1),
        ],
        "samples": [_mark("tick", {"y": row["y"], "x": spread}, color=_BLUE, opacity=0.55)],
        "layers": [_mark("bar", value | {"color": _name("change", scale=changes, legend=legend)})],
    }
    curves = {
        "growth": [
            line
            | {
                "encoding": line["encoding"] | {"y": _number("y", "$y", scale={"padding": 10})},
                "transform": [_NO_LIMIT],
            },
            _mark("point", {"y": _number("top", "$y")}, opacity=0),
            _mark("rule", {"y": _number("y", "$y")}, color=_INK, strokeDash=[1, 3]) | {"transform": [_LIMIT]},
        ],
        "trend": [line | {"encoding": line["encoding"] | {"y": _number("y", "$y", scale={"zero": False})}}],
        "points": [line, _mark("point", place | {"fill": colour | {"legend": None}}, filled=True)],
        "timeline": [
            line,
            _mark("point", place | {"shape": phase}, size=55, color=_INK, filled=True)
            | {"transform": [{"filter": "datum.phase"}]},
        ],
    }
    labels = {"labelColor": _INK, "titleColor": _INK, "titleFontWeight": "normal"}
    shared = {
        "data": {"name": "rows"},
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": {
            "aria": False,
            "background": "transparent",
            "view": {"stroke": None},
            "axis": labels | {"gridColor": _INK, "gridOpacity": 0.12, "domainColor": _INK, "tickColor": _INK},
            "legend": labels | {"layout": {"bottom": {"direction": "vertical"}}},
        },
    }
    whole = {"type": "fit", "contains": "padding"}
    return {"steps": shared | {"layer": _steps(), "height": "container", "autosize": whole}} | {
        name: shared | {"layer": layers, "height": {"step": 18} if name in by_row else 170}
        for name, layers in (by_row | curves).items()
    }


SPECS = _specs()


def script_folder() -> Path:
    from importlib.metadata import version

    return locations.cache() / "charts" / digest(_EXPORT, version("vl-convert-python"))


def script() -> str:
    """Vega's. It takes seconds to bundle, so the cache keeps it."""

    def make(folder: Path) -> None:
        import vl_convert

        write_text(folder / "vega.js", vl_convert.javascript_bundle(_EXPORT))

    folder = build_once(script_folder(), make, sealed=True)
    return (folder / "vega.js").read_text(encoding="utf-8")
