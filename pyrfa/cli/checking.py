"""The commands that need R."""

from argparse import Namespace
from pathlib import Path

from pyrfa import parity
from pyrfa.cli.options import read_input, settings_of
from pyrfa.data.formula import two_sided
from pyrfa.parity.doctor import examine
from pyrfa.parity.migration import SCRIPT, default_folder
from pyrfa.ports.base_models import TRAM


def _show(report: parity.Report, options: Namespace) -> int:
    print(report.to_json() if options.json else report)
    return int(not report.passed)


def validate(options: Namespace) -> int:
    data, settings, function = read_input(options), settings_of(options), options.function
    if function is None:
        has_bar = two_sided(options.formula)[1].is_operator("|")
        function = "traforest" if options.model in TRAM else "pmforest" if has_bar else "rfa"
    if "family" in settings:
        settings.setdefault("model", "glm")
    passed = {name: getattr(options, name) for name in ("n_seeds", "record", "against", "timeout")}
    seed = 1 if options.seed is None else options.seed
    report = parity.compare(function, options.formula, data, seed=seed, **passed, **settings)
    if options.report:
        report.to_html(options.report, options.include_data)
    return _show(report, options)


def migrate(options: Namespace) -> int:
    passed = {
        name: getattr(options, name) for name in ("overwrite", "include_data", "n_seeds", "timeout")
    }
    folder = Path(options.out or default_folder(options.source))
    report = parity.migrate(options.source, folder, **passed)
    if report.comparisons and not options.json:
        print(f"Wrote {folder / SCRIPT}, its data and report.html.\n")
    return _show(report, options)


def doctor(options: Namespace) -> int:
    findings = examine()
    for finding in findings:
        print(f"{'ok' if finding.is_fine else 'MISSING':<8}{finding.name:<13}{finding.text}")
    return int(not all(finding.is_fine for finding in findings))
