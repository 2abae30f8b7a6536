"""The group level's methods in words, from what summary.json and the tables record."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from fdbids.bids.results import Result
from fdbids.clinical.drugs import OWN_FACTORS
from fdbids.errors import FdbidsError
from fdbids.measures import MEASURES, method_of
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.participant.methods import Methods, participant_methods
from fdbids.reports.references import references_in


def _imaging(outputs: GroupOutputs) -> str:
    provenance, summary = outputs.provenance, outputs.summary
    size = f"{summary['Regions']} regions in {summary['People']} participants"
    if provenance["Origin"] == "table":
        return f"Values of {size} were read from a table, and not measured by fdbids."
    method = dict(provenance)
    _, measure, is_lobes = method.pop("Origin"), method.pop("Measure"), method.pop("Lobes", False)
    counted = "fd_local" if is_lobes else measure
    scans = outputs.rows("qc", used=True)
    text = (
        f"Scans were measured with fdbids (method {method['Version']}, engine {method['Engine']}, "
        f"template {method['Template']}, atlas {method['Atlas']})."
    )
    # The scans' own records say more, for as long as they are the ones that were analysed.
    with suppress(OSError, FdbidsError):
        sidecars = [Result(outputs.out_dir, src, method["Atlas"]).sidecar for src in scans["src"]]
        if sidecars and all(
            "Software" in sidecar and method_of(sidecar, counted) == method for sidecar in sidecars
        ):
            text = participant_methods(sidecars, counted).text
    definition = MEASURES[measure].definition
    if is_lobes:
        text += (
            f" The measure analysed was the {outputs.measure} of the whole cortical ribbon, of "
            "each hemisphere's and of each lobe's, each counted alone."
        )
    else:
        text += f" The measure analysed was {measure}"
        text += "." if definition in text else f", {definition}."
    if len(outputs["qc"]):
        failed = outputs.rows("qc", status="fail")
        kept = f"; {failed['used'].sum()} of those were kept" if failed["used"].any() else ""
        warned = len(outputs.rows("qc", status="warn")) or "none"
        text += (
            f" Of {len(outputs['qc'])} scans, {warned} had a warning and {len(failed) or 'none'} "
            f"failed automatic QC{kept}."
        )
        if scans["participant_id"].duplicated().any():
            text += " Runs of one session were averaged."
    return f"{text} Values were available for {size}."


def _analysed(outputs: GroupOutputs) -> Iterator[str]:
    """The size of each analysis that left somebody out."""
    people = outputs["people"].query("analysis != 'features'")
    for (analysis, column), own in people.groupby(["analysis", "column"], sort=False):
        if (count := own["included"].sum()) < outputs.summary["People"]:
            subject = "the model" if analysis == "formula" else outputs.label(str(column))
            yield f"The analysis of {subject} included {count} of them."


def _clinical(outputs: GroupOutputs) -> Iterator[str]:
    if len(outputs["ledd"]):
        yield (
            "The levodopa equivalent daily dose (LEDD) was computed at each visit with the factors "
            "of Jost et al. 2023. Its change was 100 × (pre − post) / pre, from the last visit "
            "before surgery to the visit nearest to six months of stimulation, both within 12 "
            "months of surgery. Lists at most 7 days apart were one visit, drugs taken as needed "
            "did not count, and the follow-up came after at least 12 weeks of stimulation."
        )
        yield from (note for note in outputs.summary["Notes"] if note.startswith(OWN_FACTORS))
    if len(outputs["updrs"]):
        yield (
            "Motor scores were sums of the MDS-UPDRS part III (Goetz et al. 2008), and the "
            "response to levodopa was 100 × (OFF − ON) / OFF without items 3.3 and 3.12."
        )


def _software(outputs: GroupOutputs) -> str:
    versions, used = outputs.summary["Versions"], ["numpy", "scipy", "statsmodels"]
    if len(outputs["classification"]):
        used += ["scikit-learn", "torch"]
        questions = filter(None, map(outputs.summary.get, ("Outcome", "Compare")))
        if any(each["Classified"] and each.get("PaperNetworkOnDhg", True) for each in questions):
            used.append("dhg")
    libraries = ", ".join(f"{name} {versions[name]}" for name in used)
    libraries = libraries.replace("statsmodels", "statsmodels (Seabold and Perktold 2010)")
    return f"The analysis ran in fdbids {versions['fdbids']} with {libraries}."


def group_methods(outputs: GroupOutputs, by_analysis: Iterable[Iterable[str]]) -> Methods:
    """Paragraphs, separated by line breaks. No sentence is repeated."""
    imaging, paragraphs = [_imaging(outputs), *_analysed(outputs)], []
    said: set[str] = set()
    for sentences in (imaging, _clinical(outputs), *by_analysis, [_software(outputs)]):
        said.update(new := [sentence for sentence in sentences if sentence not in said])
        paragraphs.append(" ".join(new))
    text = "\n".join(filter(None, paragraphs))
    return Methods(text, references_in(text))
