"""Parsing the command line. It imports nothing slow, so help and usage errors come at once."""

import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module, metadata
from textwrap import fill
from typing import Any

_ERROR, _INTERRUPTED = 2, 130
_ANALYSIS = 'trial.csv "Surv(time, status) ~ drug | age + sex" --family cox'


def _command(
    commands: Any, name: str, module: str, purpose: str, example: str, more: str = ""
) -> ArgumentParser:
    parser = commands.add_parser(
        name,
        help=purpose,
        description=fill(f"{purpose[0].upper()}{purpose[1:]}. {more}", 79),
        epilog=f"example:\n  pyrfa {name} {example}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(module=module, command=name)
    return parser


def _add_data(parser: ArgumentParser, formula: str | None) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="CSV, TSV, xlsx, Parquet, R, Stata, SPSS or SAS"
    )
    if formula:
        parser.add_argument("formula", metavar="FORMULA", help=formula)
    group = parser.add_argument_group("reading DATA")
    group.add_argument(
        "--factor",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="coded columns to read as factors, separated by commas",
    )
    group.add_argument("--table", metavar="NAME", help="the sheet, or the frame in a workspace")
    group.add_argument("--sep", help="the separator, if it is unclear")
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, if it is unclear"
    )
    group.add_argument("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")


def _add_outputs(parser: ArgumentParser, report: bool = True) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the summary")
    if report:
        parser.add_argument(
            "--report", metavar="FILE.html", help="write one self-contained page with plots"
        )
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")


def _add_settings(parser: ArgumentParser, function: str) -> None:
    parser.add_argument("--seed", type=int, help="makes the result repeatable")
    parser.add_argument(
        "--jobs", type=int, dest="n_jobs", metavar="N", help="threads (default: all cores)"
    )
    parser.add_argument("--weights", metavar="COLUMN")
    parser.add_argument("--clusters", metavar="COLUMN")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"any other argument of {function}",
    )


def _add_rfa_settings(parser: ArgumentParser) -> None:
    parser.add_argument("--covariates", metavar="TERMS", help="if they are not in the formula")
    parser.add_argument(
        "--fes-and-res",
        metavar="TERMS",
        help='fixed and random effects, such as "ward + (1 | school)"',
    )
    parser.add_argument("--se-type", metavar="TYPE", help="such as HC2 or CR2")


def _add_fits(commands: Any) -> None:
    rfa = _command(
        commands,
        "rfa",
        "fitting",
        "estimate an average effect",
        'voters.csv "voted ~ call + age + ward" --factor ward --seed 1',
    )
    _add_data(rfa, '"outcome ~ treatment + covariates"')
    _add_rfa_settings(rfa)
    _add_settings(rfa, "pyrfa.rfa")
    _add_outputs(rfa)
    purposes = {
        "forest": "estimate each row's effect",
        "tree": "find subgroups with different effects",
    }
    for name, purpose in purposes.items():
        parser = _command(commands, name, "fitting", purpose, f"{_ANALYSIS} --effects effects.csv")
        _add_data(parser, '"outcome ~ treatment | covariates"')
        parser.add_argument(
            "--family",
            default="gaussian",
            help="gaussian (default), binomial, poisson, ordinal, cox, weibull, ...",
        )
        parser.add_argument("--link")
        parser.add_argument(
            "--centering", help="none, treatment, robinson (default), gao_treatment or gao"
        )
        parser.add_argument("--effects", metavar="FILE.csv", help="write each row's effect")
        parser.add_argument(
            "--save", metavar="MODEL", help="write the fit, with its training rows, for predict"
        )
        _add_settings(parser, f"pyrfa.effect_{name}")
        _add_outputs(parser)
    predict = _command(
        commands,
        "predict",
        "fitting",
        "apply a saved model to new rows",
        "model.pyrfa patients.csv --effects effects.csv",
    )
    predict.add_argument("model", metavar="MODEL", help="written by --save")
    _add_data(predict, None)
    predict.add_argument(
        "--effects", metavar="FILE.csv", help="where to write them (default: standard output)"
    )
    _add_outputs(predict, report=False)


def _add_checks(commands: Any) -> None:
    status = "The exit status is 0 if they agree, 1 if they differ and 2 after an error."
    example = 'trial.csv "y ~ drug | age + sex" --function pmforest --model lm --ntree 50'
    validate = _command(
        commands,
        "validate",
        "checking",
        "run one analysis in Python and in R, and compare them",
        example,
        status,
    )
    _add_data(validate, "as pyrfa.ports takes it")
    validate.add_argument(
        "--function",
        help="rfa, ctree, cforest, pmtree, pmforest, trafotree or traforest "
        "(default: rfa, or with a | in the formula pmforest)",
    )
    validate.add_argument("--model", help="R's fitting function, such as glm, coxph or Polr")
    validate.add_argument("--family", help="for glm")
    validate.add_argument("--ntree", type=int)
    _add_rfa_settings(validate)
    _add_settings(validate, "the port")
    validate.add_argument("--record", metavar="FILE", help="save R's side")
    validate.add_argument(
        "--against", metavar="FILE", help="take R's side from a recording; needs no R"
    )
    warning = "The R script is executed, with your rights: run only scripts that you trust."
    migrate = _command(
        commands,
        "migrate",
        "checking",
        "turn an R analysis into a Python script, and check it",
        "analysis.R --out analysis_py",
        f"{warning} {status}",
    )
    migrate.add_argument(
        "source", metavar="FILE", help="an R script, an .RData workspace or an .rds fit"
    )
    migrate.add_argument(
        "--out",
        metavar="FOLDER",
        help="for the script, its data and the report (default: FILE_pyrfa)",
    )
    for parser in (validate, migrate):
        parser.add_argument(
            "--n-seeds",
            type=int,
            default=4,
            metavar="N",
            help="runs of RFA on each side (default: 4)",
        )
        parser.add_argument(
            "--timeout", type=float, metavar="SECONDS", help="stop R after this long"
        )
        parser.add_argument(
            "--include-data", action="store_true", help="put the data's rows into the report"
        )
        _add_outputs(parser, report=parser is validate)
    _command(
        commands,
        "doctor",
        "checking",
        "check rpy2, R and the R packages",
        "",
        "Only validate and migrate need them.",
    )


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "pyrfa",
        description="Forest-based treatment effects.",
        epilog=f"example:\n  pyrfa forest {_ANALYSIS}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=metadata.version("pyrfa-forests"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_fits(commands)
    _add_checks(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(argv)
    try:
        return getattr(import_module(f"pyrfa.cli.{options.module}"), options.command)(options) or 0
    except KeyboardInterrupt:
        print("pyrfa: interrupted", file=sys.stderr, flush=True)
        os._exit(_INTERRUPTED)  # without waiting for the threads' last batches
    except BrokenPipeError:
        os._exit(0)
    except (ValueError, TypeError, OSError, MemoryError, RuntimeError) as error:
        print(f"pyrfa {options.command}: {error}", file=sys.stderr)
        return _ERROR
