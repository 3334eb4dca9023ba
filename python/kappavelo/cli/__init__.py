"""The command line. It imports the rest only once the arguments are sound, so that help comes at once."""

import argparse
import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..errors import InputError

_EXAMPLES = """examples:
  kappavelo run sample.loom -o velocity.h5ad --report report.html
  kappavelo run cells.h5ad -o velocity.h5ad --color clusters --fates
  kappavelo run sample.loom -o velocity.h5ad --annotation umap.csv --annotation clusters.csv --color Cluster
  kappavelo run day1/Solo.out day2/Solo.out -o velocity.h5ad --batch sample --veloviz
  kappavelo run cells.h5ad -o velocity.h5ad --color clusters --condition genotype --sample mouse
  kappavelo run wt1.loom wt2.loom ko1.loom ko2.loom -o velocity.h5ad --conditions WT WT KO KO
  kappavelo run cells.h5ad -o velocity.h5ad --color clusters --lineage Stem Neuron --lineage Stem Glia"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"kappavelo: {message} (see {self.prog} --help)\n")


def _method(name: str) -> str:
    from ..methods import method_named

    try:
        return method_named(name).name
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="kappavelo",
        description="RNA velocity from spliced and unspliced counts, with a verdict on whether to trust it.",
    )
    parser.add_argument("--version", action="version", version=f"kappavelo {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "estimate velocities from counts"
    run = commands.add_parser(
        "run", help=summary, description=summary, epilog=_EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    run.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help=".loom, .h5ad, .zarr, .rds, or a folder from STARsolo, kb-python or alevin-fry; several are joined",
    )
    run.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT",
        help="the result: .h5ad, .rds, or .zarr for data too large for memory",
    )
    run.add_argument("--report", type=Path, metavar="PAGE", help="also write a one-page HTML report")
    run.add_argument(
        "--force", action="store_true", help="replace OUT and PAGE, even if they are not ours or were changed"
    )
    run.add_argument(
        "--annotation",
        action="append",
        type=Path,
        metavar="TABLE",
        help="a CSV of the cells to use, with their embedding and clusters, from Loupe or Seurat; may be repeated",
    )
    run.add_argument(
        "--color", metavar="COLUMN", help="the cell annotation with the clusters (default: one with a usual name)"
    )
    run.add_argument(
        "--method", type=_method, default="kappa", help="'kappa' for κ-velo (the default), or 'eco' for eco-velo"
    )
    run.add_argument(
        "--preset", choices=("default", "paper"), default="default", help="'paper' is the method as published"
    )
    run.add_argument(
        "--lineage",
        nargs=2,
        action="append",
        metavar=("PARENT", "CHILD"),
        help="two clusters of --color whose order is known; may be repeated",
    )
    run.add_argument("--root", metavar="CLUSTER", help="the cluster of --color that the process starts from")
    run.add_argument("--include-genes", nargs="+", metavar="GENE", help="keep these, whatever the filters say")
    run.add_argument("--batch", metavar="COLUMN", help="the samples or batches; 'sample' names the joined inputs")
    run.add_argument("--time", metavar="COLUMN", help="the sampling times: numbers, or ordered labels")
    conditions = run.add_mutually_exclusive_group()
    conditions.add_argument("--condition", metavar="COLUMN", help="compare these conditions")
    conditions.add_argument("--conditions", nargs="+", metavar="NAME", help="compare the inputs: each one's condition")
    run.add_argument("--sample", metavar="COLUMN", help="the replicates of the conditions, and the default of --batch")
    run.add_argument("--reference", metavar="CONDITION", help="compare the others with this one (default: the first)")
    run.add_argument("--use-rep", metavar="KEY", help="find neighbours in this embedding, such as X_harmony")
    run.add_argument(
        "--ambiguous",
        choices=("spliced", "unspliced", "drop"),
        default="spliced",
        help="where ambiguous counts go (default: spliced)",
    )
    run.add_argument(
        "--fates", action="store_true", help="add fates, their drivers and, with --color, the flow between clusters"
    )
    run.add_argument("--terminal", nargs="+", metavar="CLUSTER", help="--fates, with these clusters of --color as ends")
    run.add_argument("--veloviz", action="store_true", help="add a VeloViz embedding, and draw the report on it")
    run.add_argument("--threads", type=int, metavar="N", help="default: all cores")
    run.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on this Dask cluster; INPUT and OUT are then .zarr stores that its workers can reach",
    )
    run.add_argument("-v", "--verbose", action="store_true", help="log each step and its time")

    summary = "run on a built-in simulation, and leave a result, a picture and a report"
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument(
        "-o", "--output", type=Path, default=Path("kappavelo-demo"), metavar="FOLDER", help="default: kappavelo-demo"
    )
    demo.add_argument("--force", action="store_true", help="replace its files, even if they were changed")
    demo.set_defaults(verbose=False)
    return parser


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Garbage collection would take a fifth of the import, and find nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kappavelo").setLevel(logging.INFO if options.verbose else logging.WARNING)
    # A batch system's kill, and a closed terminal, then clean up as Ctrl-C does. Under nohup the run goes on.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with _without_collecting():
            from . import commands

        print(commands.run(options) if options.command == "run" else commands.demo(options.output, options.force))
    except (InputError, OSError) as error:
        print("kappavelo:", *str(error).split(), file=sys.stderr)
        return 1
    except MemoryError:
        print("kappavelo: out of memory. Write to a .zarr store, or ask for more.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("kappavelo: stopped", file=sys.stderr)
        return 130
    return 0
