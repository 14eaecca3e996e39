"""Runs buggy programs under faultline and other tools, and grades what each prints.

FL_BUILD names the build tree; NVCC and NVCCFLAGS say how to compile. Each run replaces its saved
output, and the tables cover all that is saved. Exits with 77 if nothing can run here.
"""
import argparse
import asyncio
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import List, Sequence, Tuple

import runner
import saved
import tables
from catalog import CASES, ORDER_CASES, Case
from sharing import Gpu, Stall  # from the folder that runner has added to the path
from tools import ORDER_TOOLS, TOOLS, Tool

SKIP = 77
RUNS = [(case, tool) for cases, tools in [(CASES, TOOLS), (ORDER_CASES, ORDER_TOOLS)]
        for tool in tools for case in cases]


class Skip(Exception):
    pass


def describe_gpu() -> str:
    try:
        return subprocess.run(["nvidia-smi", "--id=0", "--query-gpu=name,driver_version",
                               "--format=csv,noheader"],
                              capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise Skip(f"the casebook needs an NVIDIA GPU ({error})") from None


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return int(text)


def parse(arguments: List[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--tool", action="append", choices=sorted({tool.name for _, tool in RUNS}),
                        help="run only this tool; may be repeated")
    parser.add_argument("--outputs", type=Path, default=Path("casebook-outputs"), metavar="DIR",
                        help="where runs are saved (%(default)s)")
    parser.add_argument("--missing", action="store_true", help="run only what is not saved yet")
    parser.add_argument("--tables", action="store_true", help="run nothing, so need no GPU")
    parser.add_argument("--jobs", type=positive, default=4,
                        help="runs at once (%(default)s); any that asserts or dumps runs alone")
    parser.add_argument("--limit", type=positive, default=120, metavar="SECONDS",
                        help="for each run (%(default)s)")
    options = parser.parse_args(arguments)
    for name in options.names:
        if not any(name in case.name for case, _ in RUNS):
            parser.error(f"no case has {name!r} in its name")
    if options.tables and not options.outputs.is_dir():
        parser.error(f"there are no saved runs in {options.outputs}")
    return options


def chosen(options: argparse.Namespace) -> List[Tuple[Case, Tool]]:
    return [(case, tool) for case, tool in RUNS if tool.name in (options.tool or [tool.name])
            and any(name in case.name for name in options.names or [""])
            and not (options.missing and saved.load(options.outputs, tool.name, case.name))]


def run(wanted: Sequence[Tuple[Case, Tool]], settings: runner.Settings) -> None:
    possible = []
    for case, tool in wanted:
        lacking = runner.lacking(case, tool, settings)
        if lacking:
            print(f"{tool.name:10}{case.name:32}skipped: no {', '.join(lacking)}", file=sys.stderr)
        else:
            possible.append((case, tool))
    if wanted and not possible:
        raise Skip("every run lacks something")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some programs abort
    asyncio.run(runner.run_all(possible, settings))


def main(arguments: List[str]) -> int:
    options = parse(arguments)
    build = Path(os.environ.get("FL_BUILD", ".")).resolve()
    try:
        if not options.tables:
            with tempfile.TemporaryDirectory(prefix="casebook-") as turns:
                settings = runner.Settings(build, options.outputs.resolve(), describe_gpu(),
                                           options.jobs, options.limit, Gpu(Path(turns)))
                settings.gpu.start_early(build)
                run(chosen(options), settings)
    except Stall as reason:
        print(f"casebook: stopped, since {reason}; --missing runs the rest", file=sys.stderr)
        return 1
    except Skip as reason:
        print(f"skipped: {reason}")
        return SKIP
    except KeyboardInterrupt:
        print("casebook: interrupted; --missing runs the rest", file=sys.stderr)
        return 130
    print(tables.render(options.outputs))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
