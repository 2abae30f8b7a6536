"""The study's FSL pipeline beside the default engine, on three scans. Needs FSLDIR.

python -m benchmarks.engines
"""

import shutil

import pandas as pd

from benchmarks.running import RESULTS, fdbids, real_data, show
from benchmarks.truth import dice_scores, manual_labels, measures, output, voxels

PEOPLE = ["1000", "1116", "1128"]


def agreement(first, second):
    rows = {}
    for measure in ("fd", "fd_surface", "fd_gm", "fd_paper"):
        a, b = measures(first, measure), measures(second, measure)
        rows[measure] = {
            "r over regions": a.corrwith(b, axis=1).mean(),
            "r without each region's mean": (a - a.mean()).stack().corr((b - b.mean()).stack()),
            "mean difference": (b - a).stack().mean(),
            "mean absolute difference": (b - a).stack().abs().mean(),
        }
    show("fsl less greedy", rows)


if __name__ == "__main__":
    oasis, rows = real_data() / "oasis", {}
    folders = {engine: RESULTS / f"engine {engine}" for engine in ("greedy", "fsl")}
    for engine, out in folders.items():
        shutil.rmtree(out, ignore_errors=True)
        cost = fdbids(oasis, out, "participant", "--engine", engine, "--participant-label", *PEOPLE)
        scores = [
            dice_scores(
                voxels(output(out, src, "atlas-AAL_dseg.nii.gz")), voxels(manual_labels(oasis, src))
            )
            for src in measures(out, "fd").index
        ]
        rows[engine] = {
            "CPU s a scan": cost.cpu_seconds / len(PEOPLE),
            **pd.DataFrame(scores).mean(),
        }
    show("Engines", rows)
    agreement(*folders.values())
