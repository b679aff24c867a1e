"""Measures the time that Collmbo adds to what the model, the tools and the network need."""

import argparse
import gc
import json
import os
import platform
import resource
import shutil
import sys
import traceback
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from tests.benchmarks import (
    activity,
    bulkheads,
    code,
    commands,
    controls,
    features,
    files,
    injections,
    personal,
    schedules,
    sizes,
    terminal,
    tokens,
    triggers,
    turns,
)
from tests.benchmarks.figures import Figure, chart, table
from tests.benchmarks.skills import skills
from tests.benchmarks.testbed import BASELINE, Setup
from tests.programs import Postgres

WORKS = {
    work.__name__: work
    for work in (
        *(turns.main, commands.cli, turns.quotas, sizes.calls, sizes.catalogue, sizes.thread, sizes.million),
        *(commands.verify, files.files, sizes.servers, turns.soak, turns.processes, turns.capacity),
        *(
            schedules.schedules,
            triggers.triggers,
            tokens.tokens,
            skills,
            personal.personal,
            sizes.answers,
            sizes.results,
            terminal.terminal,
        ),
        *(controls.controls, controls.web, commands.connecting, commands.stored),
        *(files.documents, features.tables, features.tools, features.rounds, features.reading),
        *(triggers.firing, triggers.watches, controls.interrupting, controls.reloading),
        *(activity.activity, commands.policies),
        *(injections.injections, bulkheads.hung, bulkheads.memory, code.code),
    )
}
DEFAULT = ("main", "cli")
# The others measure what the baseline lacks.
COMPARED = ("main", "quotas", "capacity")


def parse(arguments):
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        epilog="works:\n" + "\n".join(f"  {name:12} {work.__doc__}" for name, work in WORKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("works", nargs="*", metavar="WORK", default=DEFAULT, help=f"or `all`; default: {' '.join(DEFAULT)}")
    add("--postgres", action="store_true", help="use PostgreSQL in place of SQLite")
    add("--baseline", action="store_true", help=f"also run baseline.py, for: {' '.join(COMPARED)}")
    add("--quick", action="store_true", help="few samples and small sizes: shows only that a work runs")
    add("--json", type=Path, metavar="FILE", help="write the figures")
    add("--svg", type=Path, metavar="FILE", help="draw the waits of `main`")
    add("--profile", type=Path, metavar="FOLDER", help="attach py-spy to each warm bot; writes WORK/PID.txt")
    add(
        "--tools",
        type=Path,
        metavar="FOLDER",
        help="for `tokens`: one JSON file a server, as tools/list gives it",
    )
    options = parser.parse_args(arguments)
    options.works = list(WORKS) if "all" in options.works else options.works
    if unknown := [name for name in options.works if name not in WORKS]:
        parser.error(f"no work is named {unknown[0]}. Choose from: {', '.join(WORKS)}")
    if options.svg and "main" not in options.works:
        parser.error("--svg draws the work `main`. Name it too")
    if options.profile and not shutil.which("py-spy"):
        parser.error("--profile needs py-spy on the PATH. Install it with `uv tool install py-spy`")
    return options


def measure(name, setup):
    try:
        return list(WORKS[name](setup))
    except Exception:
        # One work's failure must not cost the figures of the others.
        traceback.print_exc()
        return [Figure(name, None, "")]


def main(arguments=None):
    """Exits with 1 if a work failed, or an answer of Collmbo's was lost or wrong. A missed target is only shown."""
    options, figures, baseline = parse(arguments), [], []
    load = os.getloadavg()[0]
    with Postgres() if options.postgres else nullcontext() as postgres:
        setup = Setup(quick=options.quick, postgres=postgres, tool_lists=options.tools)
        for name in options.works:
            print(f"Measuring {name}…", file=sys.stderr)
            figures += measure(name, replace(setup, profiles=options.profile and options.profile / name))
            if options.baseline and name in COMPARED:
                baseline += measure(name, replace(setup, command=BASELINE))
    if theirs := next((each.measured for each in baseline if each.name == turns.BURST_CPU), None):
        figures = [replace(f, floor=theirs, times=0.333) if f.name == turns.BURST_CPU else f for f in figures]
    about = {
        "database": "PostgreSQL" if options.postgres else "SQLite",
        "python": platform.python_version(),
        "cores": os.cpu_count(),
        "load before": round(load, 2),
        "quick": options.quick,
    }
    Console(width=160).print(table(figures, baseline))
    print("; ".join(f"{name}: {value}" for name, value in about.items()))
    if options.json:
        sides = {"collmbo": figures, "baseline": baseline}
        found = {side: [figure.as_json() for figure in each] for side, each in sides.items()}
        options.json.write_text(json.dumps(about | found, indent=2) + "\n")
    if options.svg:
        options.svg.write_text(chart(figures, baseline), "utf-8")
    return int(any(figure.measured is None for figure in figures))


if __name__ == "__main__":
    # The relay holds three sockets for each of the bot's, and a pause of ours would count as the bot's time.
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    gc.freeze()
    sys.exit(main())
