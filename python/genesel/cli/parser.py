"""The options of each command."""

import argparse
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from genesel import _core
from genesel.methods.registry import DEFAULT_METHOD, METHODS

Parser = argparse.ArgumentParser

_CLASS_PROPORTION = re.compile(r"\s*(.+?)\s*=\s*([\d.eE+-]+)\s*(?:,|$)")


def build_parser() -> Parser:
    parser = Parser(
        prog="genesel",
        description="A small gene panel, an honest estimate of its accuracy, and a frozen model.",
        epilog="Start with 'genesel demo'. Each command has its own --help. For research use only.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"genesel {_core.__version__}")
    parser.set_defaults(jobs=None, out=None, time=None, event=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> Parser:
        return commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, suggest_on_error=True
        )

    demo = add_command("demo", "run on a simulated cohort")
    _add_execution_options(demo, default_out=Path("genesel-demo"))

    inspect = add_command("inspect", "summarise the input, and list its problems")
    _add_input_options(inspect)
    add = inspect.add_argument_group("Output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--write-sheet", type=Path, metavar="FILE", help="save the sample annotations (TSV or CSV)")
    add("--force", action="store_true", help="replace that file if it exists")

    for name, summary in (
        ("run", "select a panel, estimate its accuracy, and save a model and a report"),
        ("compare", "evaluate several methods on the same folds"),
    ):
        command = add_command(name, summary)
        _add_input_options(command)
        _add_panel_options(command, has_multiple_methods=name == "compare")
        _add_estimate_options(command)
        add = _add_execution_options(command)
        add(
            "--seed",
            type=_make_integer_parser(0, 2**32 - 1),
            default=0,
            metavar="N",
            help="(default: 0)",
        )
        add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")

    predict = add_command("predict", "score new samples; with --labels, validate the model on them")
    _add_input_options(predict, has_model=True)
    add = predict.add_argument_group("Estimate").add_argument
    add("--groups", metavar="COLUMN", help="samples of one group (patient) count as one")
    add("--batch", metavar="COLUMN", help="validate within these batches")
    _add_reporting_options(add)
    add = _add_execution_options(predict)
    add("--impute-missing", action="store_true", help="impute absent panel genes")
    add(
        "--min-probability",
        type=float,
        metavar="P",
        help="predict 'no call' below this probability",
    )

    adapt = add_command("adapt", "make a model with the same genes for another platform")
    _add_input_options(adapt, has_model=True, has_survival=False)
    _add_execution_options(adapt)
    return parser


def _make_integer_parser(minimum: int, maximum: int = 10**6) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        with suppress(ValueError):
            if minimum <= (value := int(text)) <= maximum:
                return value
        raise argparse.ArgumentTypeError(
            f"must be an integer from {minimum} to {maximum:,}, not {text!r}"
        )

    return parse_integer


def _parse_name_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _parse_prevalence(text: str) -> float | dict[str, float]:
    """Parse "0.1" or "A=0.1,B=0.9". A class name may contain commas and equals signs."""
    with suppress(ValueError):
        if "=" not in text:
            return float(text)
        pairs = _CLASS_PROPORTION.findall(text)
        if not _CLASS_PROPORTION.sub("", text) and len(dict(pairs)) == len(pairs):
            return {name: float(value) for name, value in pairs}
    raise argparse.ArgumentTypeError(
        f"must be a proportion such as 0.05, or one per class such as A=0.1,B=0.9, not {text!r}"
    )


def _add_input_options(parser: Parser, has_model: bool = False, has_survival: bool = True) -> None:
    if has_model:
        parser.add_argument("model", type=Path, metavar="MODEL", help="a model.genesel file")
    parser.add_argument(
        "expression",
        nargs="+",
        type=Path,
        metavar="EXPR",
        help="expression files: parts of one cohort, or several cohorts",
    )
    add = parser.add_argument_group("Input").add_argument
    add(
        "--labels",
        type=Path,
        action="append",
        metavar="SHEET",
        help="sample sheet or CLS file, unless EXPR holds the classes; repeat it for each cohort",
    )
    add_column = partial(add, action="append", metavar="COLUMN")
    add_column("--label-column", help="the column with the classes, if ambiguous")
    add_column("--id-column", help="the column with the sample ids, if ambiguous")
    if has_survival:
        add_column("--time", help="for survival: the time to the event or to censoring")
        add_column("--event", metavar="COLUMN[=VALUE]", help="for survival: who had the event")
    add("--genes-in", choices=["rows", "columns"], help="the orientation of EXPR, if ambiguous")
    add("--worksheet", metavar="NAME", help="the worksheet of an Excel file, if ambiguous")
    add("--layer", metavar="NAME", help="the measure to read, where a file has several")
    add("--classes", metavar="A=B+C,D", help="keep, and optionally merge, these classes")
    add(
        "--scale",
        choices=["auto", "counts", "linear", "log", "ct"],
        default="auto",
        help="what the values are (default: auto)",
    )
    add(
        "--annotation",
        type=Path,
        action="append",
        metavar="FILE",
        help="symbols: a table, GEO platform file, GTF or GFF3; may be repeated",
    )
    add("--collapse-probes", action="store_true", help="merge the probes of each symbol")


def _add_panel_options(parser: Parser, has_multiple_methods: bool) -> None:
    add = parser.add_argument_group("Panel").add_argument
    names = ", ".join(METHODS)
    if has_multiple_methods:
        add(
            "--methods",
            type=_parse_name_list,
            metavar="A,B,C",
            help=f"any of {names}",
        )
        add(
            "--signatures",
            type=Path,
            nargs="+",
            action="extend",
            default=[],
            metavar="FILE",
            help="published gene lists, to evaluate beside the methods",
        )
    else:
        add(
            "--method",
            type=str.lower,
            choices=list(METHODS),
            metavar="NAME",
            help=f"{names} (default: {DEFAULT_METHOD})",
        )
    add(
        "--genes",
        type=_make_integer_parser(1),
        metavar="N",
        help="at most N genes (default: chosen in training)",
    )
    add(
        "--include",
        type=Path,
        metavar="FILE",
        help="genes that the panel must contain; they count toward N",
    )
    add("--exclude", type=Path, metavar="FILE", help="genes that the panel must not contain")
    add("--panel", type=Path, metavar="FILE", help="a fixed panel: fit and evaluate these genes")
    add(
        "--candidates",
        type=Path,
        metavar="FILE",
        help="use only the genes of this list or expression file",
    )
    add(
        "--clinical",
        type=_parse_name_list,
        metavar="A,B",
        help="these columns enter the model, and genes are chosen for what they add",
    )
    add(
        "--normalise",
        choices=["auto", "none"],
        default="auto",
        help="none: linear and log values are already comparable (default: auto)",
    )
    add(
        "--portable",
        action="store_true",
        help="a model that needs only its panel, and ignores each sample's offset and scale",
    )
    add(
        "--reference-genes",
        metavar="auto|FILE",
        help="normalise on a few stable genes, so that the model needs no others",
    )
    add(
        "--rank", action="store_true", help="use ranks within each sample, to score other platforms"
    )
    add("--anova-p", type=float, metavar="P", help="search only genes that pass ANOVA in training")


def _add_estimate_options(parser: Parser) -> None:
    group = parser.add_argument_group("Estimate")
    add = group.add_argument
    add(
        "--groups",
        metavar="COLUMN|none",
        help="samples of one group (patient) stay in one fold (default: inferred)",
    )
    add(
        "--batch",
        metavar="COLUMN|none",
        help="train and score within these batches (default: inferred)",
    )
    _add_reporting_options(add)
    add("--folds", type=_make_integer_parser(2), default=5, metavar="N", help="(default: 5)")
    add(
        "--repeats",
        type=_make_integer_parser(1),
        metavar="N",
        help="(default: 3, or 1 above 500 samples)",
    )
    add_exclusive = group.add_mutually_exclusive_group().add_argument
    add_exclusive(
        "--cv", choices=["two-thirds", "loo"], help="30 two-thirds splits, or leave one out"
    )
    add_exclusive("--test", metavar="COLUMN=VALUE", help="hold out only these samples")
    add(
        "--permutations",
        type=_make_integer_parser(0),
        default=0,
        metavar="N",
        help="for a permutation test (default: 0)",
    )
    add(
        "--split-duplicates",
        action="store_true",
        help="treat near-identical samples as independent",
    )
    add("--learning-curve", action="store_true", help="accuracy against the number of samples")
    add("--positive", metavar="CLASS", help="screen for this class")
    add("--specificity", type=float, metavar="S", help="fit a threshold for this specificity")


def _add_reporting_options(add: Callable[..., Any]) -> None:
    add(
        "--covariates",
        type=_parse_name_list,
        metavar="A,B",
        help="test these columns for association with the outcome and the genes",
    )
    add(
        "--prevalence",
        type=_parse_prevalence,
        metavar="P|A=P,B=Q",
        help="the class proportions for risks; P alone is that of the --positive class",
    )
    add(
        "--horizon",
        type=float,
        metavar="T",
        help="for survival: the time of the predicted risks (default: the median follow-up)",
    )


def _add_execution_options(parser: Parser, default_out: Path | None = None) -> Callable[..., Any]:
    add = parser.add_argument_group("Running").add_argument
    add(
        "--out",
        type=Path,
        required=default_out is None,
        default=default_out,
        metavar="DIR",
        help="the output directory",
    )
    add("--force", action="store_true", help="replace earlier results in --out")
    add(
        "--jobs",
        type=_make_integer_parser(1, 4096),
        metavar="N",
        help="threads (default: all usable cores)",
    )
    return add
