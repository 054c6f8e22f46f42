"""The speed page's tables and chart. Each table replaces the text between a pair of comments."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from adaptmdp.book import BLUE, GREEN, GREY, ORANGE, figure

from .solvers import DISCOUNTS
from .timing import duration

PAGE = Path(__file__).parents[1] / "book" / "reference" / "speed.md"
LIBRARIES = ["numpy", "scipy", "numba", "quantecon", "mdpsolver", "mdptoolbox-hiive"]


def write(results):
    parts = {name: table(rows) for name, rows in results.items()}
    parts["summary"] = "\n".join(
        f"- {title}: {summary(results[name])}"
        for name, title in [("solvers", "The six main models"), ("varied", "Their variations")]
    )
    parts["machine"] = machine()
    page = re.sub(
        r"<!-- (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n\n{parts[found[1]]}\n\n<!-- end -->",
        PAGE.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    PAGE.write_text(page, encoding="utf-8")
    chart(results["solvers"]).savefig(PAGE.with_suffix(".png"))


def table(rows):
    if rows[0].theirs:
        lines = [["Work", "adaptmdp", "Lead", "Peer"], ["---", "--:", "--:", "---"]]
        lines += [
            [row.work, duration(row.ours), lead(row), f"{duration(row.theirs)}, {row.peer}"]
            for row in rows
        ]
    else:
        columns = 3 if any(row.note for row in rows) else 2
        lines = [["Work", "Time", "Result"][:columns], ["---", "--:", "---"][:columns]]
        lines += [[row.work, duration(row.ours), row.note][:columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def times(ratio):
    """Rounded down, so that a near miss does not read as a hit."""
    return f"{int(ratio)}×" if ratio >= 10 else f"{int(10 * ratio) / 10}×"


def lead(row):
    """In bold if it misses its target."""
    text = times(row.lead)
    return f"**{text}**" if row.lead < (row.target or 1) else text


def summary(rows):
    rows = [row for row in rows if row.target]
    leads, met = [row.lead for row in rows], sum(row.lead >= row.target for row in rows)
    return (
        f"{times(geometric_mean(leads))} as a geometric mean, from {times(min(leads))} to "
        f"{times(max(leads))}. Of {len(rows)} cases, {met} reach the target of {rows[0].target}×."
    )


def machine():
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}, "
        f"{platform.system()}, Python {platform.python_version()}, {libraries}."
    )


def chart(rows):
    fig, ax = figure(height=3.8)
    rows = [row for row in rows if row.target]
    styles = zip(DISCOUNTS, (BLUE, ORANGE, GREEN), "os^", strict=True)
    for offset, (label, colour, marker) in enumerate(styles):
        leads = [row.lead for row in rows[offset :: len(DISCOUNTS)]]
        places = [place + 0.2 * (offset - 1) for place in range(len(leads))]
        ax.plot(leads, places, marker, color=colour, markersize=7, label=label)
    names = [row.work.rpartition(", ")[0] for row in rows[:: len(DISCOUNTS)]]
    ax.axvline(1, color=GREY)
    ax.axvline(2, color=GREY, linestyle="--")
    ax.set_xscale("log")
    ax.set_xticks([1, 2, 4, 8], labels=["1×", "2×", "4×", "8×"])
    ax.minorticks_off()
    ax.set_yticks(range(len(names)), labels=names)
    ax.invert_yaxis()
    ax.set_xlabel("lead over the peer's best method")
    ax.legend(title="discount", loc="upper right")
    return fig
