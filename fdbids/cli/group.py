"""The group level's shell."""

from fdbids.cli.settings import Settings
from fdbids.dataset.folders import check_input, check_outside_input, prepare_output
from fdbids.dataset.writing import replacing_folder
from fdbids.group.inputs import Inputs
from fdbids.group.level import GroupRun
from fdbids.group.plan import Plan
from fdbids.group.scheduling import Resources


def run(settings: Settings) -> int:
    out_dir = settings.out_dir
    check_input(settings.bids_dir, validate=not settings.skip_bids_validation)
    check_outside_input(out_dir, settings.bids_dir, "output")
    group = GroupRun.prepare(settings.part(Inputs), settings.part(Plan))
    prepare_output(out_dir, settings.bids_dir)
    with replacing_folder(out_dir, "group") as folder:
        verdict = group.write(folder, out_dir, settings.part(Resources))
    print(f"Results are in {out_dir / 'group'}.", "", *verdict, sep="\n")
    return 0
