"""How the measures hold up: rescans, other storage, other voxel sizes, age, other labels.

python -m benchmarks.repeatability

Nothing is timed, so finished results in benchmarks/results/ are used again.
"""

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.processing import resample_from_to, resample_to_output

from benchmarks.running import RESULTS, derived_set, fdbids, real_data, show
from benchmarks.truth import SUBCORTICAL, measures, reliability

MEASURES = ["fd", "fd_surface", "fd_gm", "fd_paper", "volume_mm3"]
PEOPLE = ["1000", "1113", "1122"]


def _turn(x=0, y=0, z=0):
    return nib.affines.from_matvec(nib.eulerangles.euler2mat(*np.radians([z, y, x])))


def axes(image):
    return image.as_reoriented(
        nib.orientations.ornt_transform(
            nib.io_orientation(image.affine), nib.orientations.axcodes2ornt("PSR")
        )
    )


def intensity(image):
    return nib.Nifti1Image(image.get_fdata(dtype=np.float32) * 0.0137, image.affine)


def tilt(image):
    return nib.Nifti1Image(np.asarray(image.dataobj), _turn(x=30) @ image.affine)


def fine(image):
    return resample_to_output(image, (0.5, 0.5, 1), order=1)


def coarse(image):
    return resample_to_output(image, 1.5, order=1)


def moved(image):
    """The head lies otherwise in the scanner, with new noise of 3% of white matter."""
    shape = np.add(image.shape, 30)
    centred = [nib.affines.from_matvec(np.eye(3), np.divide(s, 2)) for s in (image.shape, shape)]
    grid = image.affine @ centred[0] @ _turn(12, 4, -6) @ np.linalg.inv(centred[1])
    data = resample_from_to(image, (shape, grid), order=1).get_fdata()
    noise = np.random.default_rng(0).normal(0, 0.03 * np.percentile(data[data > 0], 90), shape)
    inside = nib.Nifti1Image((image.get_fdata() > 0).astype(np.float32), image.affine)
    kept = resample_from_to(inside, (shape, grid), order=1).get_fdata() >= 0.5
    return nib.Nifti1Image((np.abs(data + noise) * kept).astype(np.float32), image.affine)


def rescans_and_age(oasis, out):
    age = pd.read_csv(oasis / "participants.tsv", sep="\t", index_col=0)["age"]
    rows = {}
    for measure in MEASURES:
        values = measures(out, measure)
        everyone, second = values.filter(like="ses-1", axis=0), values.filter(like="ses-2", axis=0)
        first = values.loc[second.index.str.replace("ses-2", "ses-1")]
        ages = pd.Series(age[everyone.index.str[:8]].to_numpy(), everyone.index)
        rows[measure] = reliability(everyone, first, second) | {
            "median r with age": everyone.corrwith(ages).median(),
            "r of the mean with age": everyone.mean(axis=1).corr(ages),
            "median r with log volume": everyone.corrwith(
                np.log(measures(out, "volume_mm3"))
            ).median(),
        }
    show("Rescans and age", rows, 4)


def changed_copies(oasis, out):
    changes = [axes, intensity, tilt, fine, coarse, moved]
    scans = [next(oasis.glob(f"sub-{person}/ses-1/anat/*_T1w.nii.gz")) for person in PEOPLE]
    fdbids(
        derived_set("changed", scans, changes), changed := RESULTS / "changed-out", "participant"
    )
    rows = {}
    for measure in MEASURES[:4]:
        values, copies = measures(out, measure), measures(changed, measure)
        first = values.loc[[f"sub-{person}_ses-1" for person in PEOPLE]]
        for change in changes:
            second = copies.filter(like=f"acq-{change.__name__}", axis=0)
            shift = second.to_numpy() - first.to_numpy()
            rows[measure, change.__name__] = {
                "mean absolute change": np.abs(shift).mean(),
                "mean change": shift.mean(),
                **reliability(values.filter(like="ses-1", axis=0), first, second),
            }
    show("Changed copies", rows, 4)


def manual_agreement(oasis, out):
    manual = RESULTS / "manual"
    fdbids(oasis, manual, "participant", "--derivatives", oasis / "derivatives" / "manual")
    ours, theirs = (measures(folder, "fd").filter(like="ses-1", axis=0) for folder in (out, manual))
    names = pd.read_csv(out / "atlas-AAL_dseg.tsv", sep="\t", index_col="index")["name"]
    rows = {
        names[a]: {"r": ours[a].corr(theirs[m]), "ours less manual": (ours[a] - theirs[m]).mean()}
        for a, m in SUBCORTICAL.items()
    }
    show(
        "fd from our labels and from manual ones",
        rows | {"median": pd.DataFrame(rows).median(axis=1)},
    )


def published_agreement(example):
    fdbids(example, out := RESULTS / "example", "participant")
    published = pd.read_csv(example / "sourcedata" / "published_fd.csv", index_col=0).iloc[:, 0]
    rows = {}
    for measure in MEASURES[:4]:
        ours = measures(out, measure).iloc[0]
        rows[measure] = {
            "regions": ours.count(),
            "r": ours.corr(published),
            "ours less published": (ours - published).mean(),
        }
    show("The study's example patient", rows)


if __name__ == "__main__":
    oasis, out = real_data() / "oasis", RESULTS / "oasis"
    fdbids(oasis, out, "participant")
    rescans_and_age(oasis, out)
    published_agreement(real_data() / "ucsf-example")
    manual_agreement(oasis, out)
    changed_copies(oasis, out)
