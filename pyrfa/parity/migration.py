"""Moving a user's R script, workspace or stored fit to Python."""

import runpy
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyrfa.data.checks import pick_one, whole_number
from pyrfa.data.covariates import Covariate
from pyrfa.data.syntax import parse
from pyrfa.data.table import TRANSFORMS
from pyrfa.parity.comparing import N_SEEDS, judge
from pyrfa.parity.r_trees import RTrees
from pyrfa.parity.recipes import Recipe, read_recipe
from pyrfa.parity.report import Report, versions_beside
from pyrfa.parity.scripts import python_names, write_script
from pyrfa.saving import FilePath
from r_reference import RWorker, decode_result, encode_request

SCRIPT = "analysis.py"
_SUFFIXES = (".r", ".rds", ".rdata", ".rda")


def _ask_r(path: Path, n_seeds: int, timeout: float | None) -> dict[str, Any]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(
            f"{path.name} is not an R script (.R), a workspace (.RData) or a fit (.rds)."
        )
    with RWorker(timeout=timeout) as worker:
        return worker.send(
            encode_request("migrate", {"path": str(path.absolute()), "n_seeds": n_seeds})
        )


def _small_fit(recipe: Recipe) -> Any:
    """Enough to see that the port takes the call. RFA needs its rows to be out of bag."""
    call = recipe.call
    if call.function == "rfa":
        return call.fit(random_state=1, num_trees=50)
    return call.fit(random_state=1, **{"ntree": 1} if "ntree" in call.arguments else {})


def _recipes(reply: dict[str, Any]) -> tuple[dict[str, Recipe], list[str]]:
    """Those that can be redone, and a line for each fit or setting that cannot."""
    recipes, left_out = {}, []
    for name, parts in (decode_result(reply["result"]) or {}).items():
        try:
            if "reason" in parts:
                raise ValueError(parts["reason"][0])
            recipe = read_recipe(parts)
            _small_fit(recipe)
        except (ValueError, TypeError) as error:
            left_out.append(f"{name}: {error}")
            continue
        recipes[name] = recipe
        left_out += [f"{name}: the setting {setting}" for setting in recipe.left_out]
    return recipes, left_out


def _write_analysis(folder: Path, recipes: dict[str, Recipe]) -> None:
    (folder / SCRIPT).write_text(write_script(recipes), "utf-8")
    for name, recipe in recipes.items():
        recipe.call.data.to_parquet(folder / f"{name}.parquet")
        if recipe.r_seed is not None:
            np.savetxt(
                folder / f"{name}_seed.txt",
                recipe.r_seed,
                "%d",
                header="R's .Random.seed at the call",
            )


def default_folder(path: FilePath) -> str:
    return f"{Path(path).stem}_pyrfa"


def migrate(
    path: FilePath,
    out: FilePath | None = None,
    *,
    overwrite: bool = False,
    include_data: bool = False,
    n_seeds: int = N_SEEDS,
    timeout: float | None = None,
) -> Report:
    """Let R execute a script, or load a workspace or a fit, and redo each fit found there.

    The folder `out`, by default "<name>_pyrfa", gets analysis.py, its data, and the parity report from
    running it. A folder that has files is refused unless `overwrite`.
    """
    source = Path(path)
    folder = Path(default_folder(path) if out is None else out)
    if folder.is_file() or (not overwrite and folder.is_dir() and any(folder.iterdir())):
        raise FileExistsError(
            f"{folder} already exists; choose another folder, or ask to overwrite it."
        )
    reply = _ask_r(source, whole_number("n_seeds", n_seeds), timeout)
    recipes, left_out = _recipes(reply)
    report = Report(
        [], versions_beside(reply["versions"]), reply["warnings"], reply["seconds"], False, left_out
    )
    if not recipes:
        return report
    names = python_names(recipes)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        _write_analysis(draft, {names[name]: recipe for name, recipe in recipes.items()})
        fits = runpy.run_path(str(draft / SCRIPT))
        for name, recipe in recipes.items():
            found = judge(name, recipe.call, fits[names[name]], recipe.stages, recipe.seed, n_seeds)
            report.comparisons.append(replace(found, notes=recipe.notes + found.notes))
        report.to_json(draft / "report.json")
        report.to_html(draft / "report.html", include_data)
        folder.mkdir(parents=True, exist_ok=True)
        for file in draft.iterdir():
            shutil.copyfile(file, folder / file.name)
    return report


def _from_raw_columns(covariate: Covariate, recipe: Recipe) -> Covariate:
    """New data then need `x` for R's log(x). Beyond our transforms, they need the column "f(x)"."""
    with suppress(ValueError):
        if covariate.expr.text in recipe.transformed:
            expr = parse(covariate.expr.text)
            return replace(covariate, expr=expr) if expr.text in TRANSFORMS else covariate
    return covariate


def from_r(path: FilePath, name: str | None = None, *, timeout: float | None = None) -> Any:
    """A tree or forest from an .rds file, a workspace or a script, with R's own trees.

    `name` picks one of several. The result is a port's, and needs no R once it is saved. Where R routes
    missing values at random, it sends them to the larger child.
    """
    recipes, left_out = _recipes(_ask_r(Path(path), 1, timeout))
    recipes = {key: recipe for key, recipe in recipes.items() if recipe.call.function != "rfa"}
    lacking = " ".join([f"{path} holds no tree or forest that can be converted.", *left_out])
    recipe = pick_one("name", name, recipes, lacking)
    fit = _small_fit(recipe)
    covariates = [_from_raw_columns(covariate, recipe) for covariate in fit.sample.covariates]
    fit.sample = replace(fit.sample, covariates=covariates)
    return RTrees.read(recipe.stages["trees"], fit.sample.covariates).put_into(fit)
