"""Says whether a program's regression lies in one of its models, or in the calls around them."""

from pathlib import Path

from inferdiff import words
from inferdiff.diagnose.loaded.record import RunAlone
from inferdiff.records.finding import Finding


def _what(finding: Finding) -> str:
    """Its summary, without the names of the model and the versions."""
    return finding.summary.partition(f" → {finding.candidate}{words.on_target(finding.target)}: ")[2]


def _named(paths: list[str]) -> str:
    return words.listed((Path(path).name for path in paths), 3)


def _doubts(finding: Finding, alone: RunAlone) -> dict[str, str]:
    """By model, why it is not cleared."""
    cases = alone.report.cases if alone.report else []
    bearing = alone.bearing_on([finding.aspect])
    doubts = {case.model: f"nothing was measured of its {finding.aspect}" for case in cases}
    for one in bearing:
        doubts.pop(one.model, None)
    doubts |= {one.model: _what(one) for one in bearing if not one.no_worse}
    doubts |= {case.model: f"it does not run alone: {case.message}" for case in cases if case.status != "ok"}
    return doubts | alone.left_out


def add(finding: Finding, alone: RunAlone, is_same_program: bool) -> None:
    """The models are those of the baseline, so nothing follows from them for a program that has changed."""
    cases = alone.report.cases if alone.report else []
    models = list(dict.fromkeys(case.model for case in cases))
    if any(case.version == finding.candidate and case.imported_version is None for case in cases):
        finding.summary += " The framework fails to import there, before any model is loaded."
    elif cause := alone.cause_of(finding):
        finding.summary += f" Its model {_named([cause.model])} regresses alone too."
        finding.blamed_model, finding.layers, finding.workarounds = cause.model, cause.layers, cause.workarounds
        inputs = "generated inputs" if cause.model in alone.generated else "the inputs that the program gave it"
        finding.notes += [
            f"{cause.model} ran alone, on {inputs} and with default options: {_what(cause)}",
            *cause.notes,
        ]
    elif doubts := _doubts(finding, alone):
        finding.notes += [f"Whether {name} is to blame stays open: {words.first_line(doubts[name])}" for name in doubts]
    elif models and not is_same_program:
        finding.notes.append(f"With the new packages alone, the base's {_named(models)} did not regress.")
    elif models:
        several = len(models) > 1
        finding.summary += (
            f" {_named(models)} {'do' if several else 'does'} not regress alone, "
            f"so the fault lies in the calls around {'them' if several else 'it'}."
        )
        if alone.generated:
            finding.notes.append(f"The inputs of {_named(alone.generated)} were not seen, so they were generated.")
    else:
        finding.notes.append("The program was not seen to load a model, so none was run alone.")
