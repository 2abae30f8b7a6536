"""The cortical ribbon and fd_local, against FreeSurfer, age, rescans and changed copies.

python -m benchmarks.cortex [freesurfer] [ixi] [oasis] [changes] [thinning]

Finished results in benchmarks/results/ are used again. With `pip install cat-surf`, CAT12's AMAP is
run beside the ribbon. fractalbrain is on no registry, so its count is `box_sizes="auto"`.
"""

import sys
import time
from importlib.util import find_spec

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.processing import resample_from_to
from scipy import ndimage

from benchmarks import changes
from benchmarks.repeatability import PEOPLE
from benchmarks.running import RESULTS, derived_set, fdbids, real_data, show
from benchmarks.spoil import regrown
from benchmarks.truth import dice, measures, output, reliability, voxels
from fdbids import fractal_dimension
from fdbids.anatomy.aligned import brain_on, survey
from fdbids.anatomy.atlases.kinds import region_kinds
from fdbids.anatomy.atlases.reference import AAL, COLIN27, atlas_labels
from fdbids.anatomy.brain import corrected_brain
from fdbids.anatomy.cortex.ribbon import find_cortex
from fdbids.anatomy.cortex.summary import cortex_table
from fdbids.anatomy.engines.greedy.registration import register
from fdbids.anatomy.images.conform import conform
from fdbids.anatomy.images.volume import Volume
from fdbids.anatomy.regional import ScanTissue, measure_regions
from fdbids.anatomy.tissue import class_limits
from fdbids.anatomy.warp import alignment, carry_atlas, counting_grid

KINDS = region_kinds(AAL, COLIN27)
CORTICAL = [index for index, kind in KINDS.items() if kind == "cortex"]
LEFT_TEMPORAL = [39, 55, 79, 81, 83, 85, 87, 89]


def measured(name):
    fdbids(real_data() / name, out := RESULTS / name, "participant")
    return out


def whole_cortex(out):
    files = sorted(out.glob("sub-*/**/*_desc-cortex_morph.tsv"))
    return pd.Series(
        {f.name.split("_atlas-")[0]: pd.read_csv(f, sep="\t").loc[0, "fd"] for f in files}
    )


def local(out):
    return measures(out, "fd_local")[CORTICAL]


def partial_r(first, second, given):
    first, second = (y - np.polyval(np.polyfit(given, y, 1), given) for y in (first, second))
    return np.corrcoef(first, second)[0, 1]


def _timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def _added_work(brain, warp, aligned, labels, view):
    """All that the ribbon adds to a scan's measuring, and the older measures too."""
    cortex = find_cortex(brain, warp, aligned, view)
    cortex_table(cortex)
    measure_regions(labels, labels, dict(AAL.regions), {}, ScanTissue(cortex.tissue.data, KINDS))


def _amap(brain):
    from cat_surf import vol_amap

    start = np.digitize(brain, [1e-6, *class_limits(brain[brain > 0])]).astype(np.uint8)
    return vol_amap(brain.astype(np.float32), start, pve=False)[1] == 2


def freesurfer():
    bids, out, rows = real_data() / "freesurfer", measured("freesurfer"), {}
    for person, fd in whole_cortex(out).items():
        scan = nib.load(bids / person / "anat" / f"{person}_T1w.nii.gz")
        theirs = nib.load(bids / "derivatives/freesurfer" / person / "mri/aparc+aseg.mgz")
        labels = np.asarray(resample_from_to(theirs, scan, order=0).dataobj)
        ribbon, truth = voxels(output(out, person, "desc-ribbon_mask.nii.gz")) > 0, labels >= 1000
        true_fd = fractal_dimension(truth)
        rows[person] = {
            "Dice": dice(ribbon, truth),
            "volume ratio": ribbon.sum() / truth.sum(),
            "FreeSurfer's FD": true_fd,
            "with fractalbrain's window": fractal_dimension(truth, "auto"),
            "our FD less that": fd - true_fd,
        }
        mask = Volume(voxels(output(out, person, "desc-brain_mask.nii.gz")), scan.affine)
        head = Volume(scan.get_fdata(dtype=np.float32), scan.affine)
        upright = conform(head.with_data(head.data * mask.data), person).head
        brain = corrected_brain(upright, upright.with_data(upright.data > 0))
        warp = register(brain, upright.grid, COLIN27, seed=0)
        carried = carry_atlas(atlas_labels(AAL), warp, brain).data
        on_grid = brain_on(counting_grid(brain, alignment(warp, brain)), brain)
        aligned = survey(on_grid, warp, upright.grid, COLIN27)
        _, with_ribbon = _timed(_added_work, brain, warp, aligned, carried, upright.grid)
        _, without = _timed(measure_regions, carried, carried, dict(AAL.regions), {})
        rows[person]["added CPU s"] = with_ribbon - without
        if find_spec("cat_surf"):
            brain = corrected_brain(head, mask)
            grey, seconds = _timed(_amap, brain.data)
            # AMAP does not know cortex from other grey matter, so the reference removes that.
            grey = brain.with_data(grey).padded_to(head.grid).data
            grey &= ndimage.binary_dilation(truth, iterations=2) & (
                truth | np.isin(labels, [0, 2, 24, 41])
            )
            rows[person] |= {
                "AMAP's Dice": dice(grey, truth),
                "AMAP's FD less that": fractal_dimension(grey) - true_fd,
                "AMAP's CPU s": seconds,
            }
    show("Against FreeSurfer", rows | {"mean": pd.DataFrame(rows).mean(axis=1)})


def ixi():
    table = pd.read_csv(real_data() / "ixi/participants.tsv", sep="\t", index_col=0).sort_index()
    table["fd"], rows = whole_cortex(measured("ixi")), {}
    # Every other participant, from the first, was looked at while the method was set.
    for name, part in (("all", table), ("held out", table.iloc[1::2])):
        part = part.dropna(subset="fd")
        rows[name] = {
            "n": len(part),
            "r with the published FD": part.fd.corr(part.freesurfer_fd),
            "the same, given age": partial_r(part.fd, part.freesurfer_fd, part.age),
            "given thickness": partial_r(part.fd, part.freesurfer_fd, part.freesurfer_thickness),
            "ours less published": (part.fd - part.freesurfer_fd).mean(),
            "r with age": part.fd.corr(part.age),
            "published r with age": part.freesurfer_fd.corr(part.age),
            "r with thickness": part.fd.corr(part.freesurfer_thickness),
            "published r with thickness": part.freesurfer_fd.corr(part.freesurfer_thickness),
        }
    show(
        "IXI at 2 mm, against FreeSurfer and fractalbrain at 1 mm",
        pd.DataFrame(rows).to_dict("index"),
    )


def oasis():
    values = local(out := measured("oasis"))
    first, second = values.filter(like="ses-1", axis=0), values.filter(like="ses-2", axis=0)
    ages = pd.read_csv(real_data() / "oasis/participants.tsv", sep="\t", index_col=0)["age"]
    age = pd.Series(ages[first.index.str[:8]].to_numpy(), first.index)
    row = reliability(first, values.loc[second.index.str.replace("ses-2", "ses-1")], second)
    row["r with age"] = first.corrwith(age).median()
    for volume in ("gm_volume_mm3", "volume_mm3"):
        sizes = np.log(measures(out, volume).loc[first.index])
        row[f"given {volume}"] = np.median([partial_r(first[i], age, sizes[i]) for i in CORTICAL])
        row[f"r with {volume}"] = first.corrwith(sizes).median()
    show("fd_local in OASIS: medians over the cortical regions", {"": row}, 4)


def _run_copies(name, scans, kinds):
    fdbids(derived_set(name, scans, kinds), out := RESULTS / f"{name}-out", "participant")
    return out


def _oasis_scan(person):
    return real_data() / f"oasis/sub-{person}/ses-1/anat/sub-{person}_ses-1_T1w.nii.gz"


def changed_copies():
    """Changes are in units of each region's SD between the OASIS participants."""
    spread = local(measured("oasis")).filter(like="ses-1", axis=0).std()
    mask = voxels(output(measured("freesurfer"), "sub-fb1", "desc-brain_mask.nii.gz")) > 0

    def looser(millimetres):
        def change(image):
            kept = regrown(mask, image.header.get_zooms(), millimetres)
            return nib.Nifti1Image(image.get_fdata(dtype=np.float32) * kept, image.affine)

        change.__name__ = f"looser{millimetres}mm"
        return change

    kinds = [
        *(changes.less_contrast, changes.more_contrast, changes.bias, changes.noise),
        *(changes.fine, changes.coarse, changes.coarser, changes.gadolinium),
    ]
    head, rows = real_data() / "freesurfer/sub-fb1/anat/sub-fb1_T1w.nii.gz", {}
    for original, session, out in (
        (RESULTS / "oasis", "_ses-1", _run_copies("cortex", [_oasis_scan(PEOPLE[0])], kinds)),
        (RESULTS / "freesurfer", "", _run_copies("masks", [head], [looser(2), looser(4)])),
    ):
        before, after, fd = local(original), local(out), whole_cortex(out)
        for src in after.index:
            person, change = src.split("_acq-")
            shift = (after.loc[src] - before.loc[person + session]) / spread
            rows[change, person] = {
                "median size": shift.abs().median(),
                "90th percentile": shift.abs().quantile(0.9),
                "mean": shift.mean(),
                "whole cortex, in FD": fd[src] - whole_cortex(original)[person + session],
            }
    show("Changed copies: fd_local, in SDs between participants", dict(sorted(rows.items())))


def thinning():
    out, rows = measured("oasis"), {}
    for person in PEOPLE:
        labels = voxels(output(out, src := f"sub-{person}_ses-1", "atlas-AAL_dseg.nii.gz"))
        _, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)

        def thinned(image, lobe=np.isin(labels[tuple(nearest)], LEFT_TEMPORAL)):  # noqa: B008
            return changes.thinned(image, lobe)

        copies = _run_copies("thinned", [_oasis_scan(person)], [thinned])
        shift = local(copies).loc[f"sub-{person}_acq-thinned"] - local(out).loc[src]
        there, elsewhere = shift[LEFT_TEMPORAL], shift.drop(LEFT_TEMPORAL)
        rows[person] = {
            "mean there": there.mean(),
            "least there": there.max(),
            "median size elsewhere": elsewhere.abs().median(),
            "largest elsewhere": elsewhere.abs().max(),
        }
    show("The left temporal cortex thinned by 0.3 mm: change in fd_local", rows, 4)


if __name__ == "__main__":
    parts = {
        "freesurfer": freesurfer,
        "ixi": ixi,
        "oasis": oasis,
        "changes": changed_copies,
        "thinning": thinning,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
