"""One HTML page that needs no other file."""

import base64
import io
from html import escape

from matplotlib.figure import Figure

from facemetry.lab.evaluation import plots, tables
from facemetry.lab.evaluation.summary import Summary

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b2430 }
body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .2rem }
section { overflow-x: auto }
section p { color: #55606e; margin: 0 0 .6rem }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #e1e5ea }
th { border-color: #8893a0; vertical-align: bottom }
th:first-child, td:first-child { text-align: left; white-space: nowrap }
img { width: 100% }
.simulated { background: #fff4d6; padding: .6rem .9rem; border-radius: .3rem }
"""
_SIMULATED = "Every figure measured here is on simulated scans. None is a result on FRGC or on real people."


def render_report(summary: Summary) -> str:
    first = next(iter(summary["exhaustive"]), None)
    parts = [
        f"<p class=simulated>{_SIMULATED}</p>" * summary["about"]["simulated"],
        "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in tables.headline(summary)) + "</ul>",
        _table(tables.served(summary)),
        _figure(
            "The fused score", plots.curves({name: own["fused"] for name, own in summary["served"].items()})
        ),
        _table(tables.open_set(summary)),
        _figure("Open-set rates by gallery size", plots.open_set(summary)),
        _table(tables.acquisition(summary)),
        _table(tables.shortlist(summary)),
        _table(tables.experts(summary)),
        _figure(
            f"Each expert alone: {first}",
            plots.curves(summary["exhaustive"][first]["experts"] if first else {}),
        ),
        _table(tables.first_paper(summary)),
        _figure("Rank-1 against degradation", plots.degradations(summary)),
        _table(tables.second_paper(summary)),
        _figure("Regional fusions", plots.curves(summary.get("regional", {}))),
        _table(tables.confidence(summary)),
    ]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>Facemetry evaluation</title><style>{_STYLE}</style><h1>Facemetry evaluation</h1>\n"
        + "\n".join(filter(None, parts))
    )


def _table(table: tables.Table) -> str:
    if not table.rows:
        return ""
    head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in table.rows
    )
    return (
        f"<section><h2>{escape(table.title)}</h2><p>{escape(table.note)}</p>"
        f"<table><tr>{head}</tr>{body}</table></section>"
    )


def _figure(title: str, figure: Figure | None) -> str:
    if figure is None:
        return ""
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<section><h2>{escape(title)}</h2><img alt="{escape(title)}" src="{source}"></section>'
