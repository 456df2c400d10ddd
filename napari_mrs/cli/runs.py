"""The commands that make results: train, apply, evaluate and study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import napari_mrs as mrs
from napari_mrs.errors import InputError

from . import options as o

_ONE_ROW_BYTES = 2**14  # A grid's table is not worth reading.


def train(
    method: o.MethodName,
    cohort: o.CohortTable,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    *,
    published: o.Published = False,
    settings: o.Settings,
    run: o.Run,
    classes: o.Classes = None,
    allow_mismatch: o.AllowMismatch = False,
    stated: o.Stated,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit a method to a cohort and save the model."""
    from napari_mrs.batch import check_not_inputs, input_files
    from napari_mrs.io import check_free

    chosen = _method(method, published, settings)
    cases = o.cohort_from(cohort, classes, stated)
    check_not_inputs([output], input_files(cases))
    check_free(output, overwrite)
    model = mrs.train(chosen, cases, allow_mismatch=allow_mismatch, **run)
    print(f"Wrote {mrs.save(model, output, overwrite=overwrite)}: {model}")


def apply(
    model: Annotated[
        str, Argument(metavar="MODEL|METHOD", help="A model file, or a method to fit to the input.")
    ],
    scans: Annotated[Path, Argument(metavar="COHORT|FILE", help="A table of cases, or one scan.")],
    output: o.Folder,
    *,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="For one scan: the region to analyse.")
    ] = None,
    anatomy: Annotated[
        Path | None, Option(metavar="FILE", help="For one scan: the image to draw the map on.")
    ] = None,
    published: o.Published = False,
    settings: o.Settings,
    run: o.Run,
    classes: o.Classes = None,
    allow_mismatch: o.AllowMismatch = False,
    stated: o.StatedOfOne,
    overwrite: o.Overwrite = False,
) -> None:
    """Map a cohort or one scan. A rerun finishes what is left."""
    from napari_mrs.data import caveats_in
    from napari_mrs.io import is_cohort_table
    from napari_mrs.methods import methods
    from napari_mrs.pipeline import check_no_settings, lone_scan

    chosen: Any
    if methods().spelt(model.partition(":")[0]) not in methods().offers and _is_path(model):
        check_no_settings(published, settings)
        chosen = mrs.load_model(model)
    else:
        chosen = _method(model, published, settings)
    if not is_cohort_table(scans):
        cases = [lone_scan(scans, chosen, stated, {"mask": mask, "anatomy": anatomy})]
    elif mask or anatomy or "water" in stated:
        raise InputError(
            "--mask, --anatomy and --water go with one scan; for a cohort, use columns of its table"
        )
    else:
        cases = o.cohort_from(scans, classes, stated)
    rows = mrs.apply_cohort(
        chosen, cases, output, allow_mismatch=allow_mismatch, overwrite=overwrite, **run
    )
    for row in rows:
        if row["status"] == "ok":
            remarks = f"; {row['remarks']}" * bool(row["remarks"])
            print(f"{row['case']}: {row['finding']}{remarks}")
            if caveats := caveats_in(row["message"], row["verdict"]):
                print(f"  {caveats}")
            if len(rows) == 1:
                _print_ratios(output, row["case"])
    report = output / (rows[0]["folder"] if len(rows) == 1 else "") / "report.html"
    print(f"Wrote {output / 'cases.csv'} and a folder for each case. Open {report}")
    if any(row["status"] != "ok" for row in rows):
        raise Exit(1)


def _print_ratios(output: Path, case: str) -> None:
    """Those of a single voxel of spectra, which has no map to show them."""
    from napari_mrs.io import safe_name

    folder = output / safe_name(case)
    if (table := folder / "voxels.csv").is_file() and table.stat().st_size < _ONE_ROW_BYTES:
        from napari_mrs.spectra import ratio_words

        voxels = mrs.load_result(folder).voxels or []
        for words in ratio_words(voxels[0]) if len(voxels) == 1 else ():
            print(f"  {words}")


def evaluate(
    method: o.MethodName,
    cohort: o.CohortTable,
    output: o.Folder,
    *,
    folds: Annotated[
        str,
        Option(metavar="N|patient", help="N folds of whole patients, or leave one patient out."),
    ] = "patient",
    repeats: Annotated[int, Option(help="Repeat the N folds with this many random splits.")] = 1,
    test: Annotated[
        Path | None, Option(metavar="COHORT", help="Test on this cohort, in place of folds.")
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="METHOD[:published]", help="Compare with this method on the same folds."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="NAME=V1,V2", help="Tune a parameter by nested cross-validation."),
    ] = None,
    published: o.Published = False,
    settings: o.Settings,
    run: o.Run,
    classes: o.Classes = None,
    allow_mismatch: o.AllowMismatch = False,
    stated: o.Stated,
    overwrite: o.Overwrite = False,
) -> None:
    """Validate a method on patients it was not trained on, and write a report."""
    name = f"{method}:published" if published and ":" not in method else method
    chosen = {name: _method(method, published, settings)}
    # Semicolons part the values of a parameter that itself holds commas.
    values = {k: v.split(";" if ";" in v else ",") for k, v in o.pairs(sweep, "--sweep").items()}
    evaluation = mrs.evaluate(
        chosen,
        o.cohort_from(cohort, classes, stated),
        folds=folds,
        repeats=repeats,
        test=test and o.cohort_from(test, classes, stated),
        against=against or (),
        sweep=values,
        output=output,
        overwrite=overwrite,
        allow_mismatch=allow_mismatch,
        command=o.command_line(),
        **run,
    )
    print(*map(evaluation.summary, evaluation.scores), f"Wrote {output / 'report.html'}", sep="\n")
    if evaluation.provenance["unread"] or any(row["status"] != "ok" for row in evaluation.cases):
        raise Exit(1)


def study(
    name: Annotated[str, Argument(metavar="NAME", help="See 'napari-mrs methods'.")],
    cohort: o.CohortTable,
    output: o.Folder,
    *,
    published: o.Published = False,
    settings: o.Settings,
    run: o.Run,
    classes: o.Classes = None,
    stated: o.Stated,
    overwrite: o.Overwrite = False,
) -> None:
    """Run one of the papers' experiments on a cohort."""
    from napari_mrs.evaluation import study_settings

    given = study_settings(name, ({"published": True} if published else {}) | settings)
    cases = o.cohort_from(cohort, classes, stated)
    findings = mrs.run_study(
        name, cases, output, overwrite=overwrite, command=o.command_line(), **run, **given
    )
    print(f"{findings.summary}\nWrote {output / 'report.html'}")


def _method(name: str, published: bool, settings: o.Keywords) -> Any:
    return mrs.get_method(name, published).with_settings(**settings)


def _is_path(text: str) -> bool:
    return Path(text).exists() or bool(Path(text).suffix) or Path(text).name != text
