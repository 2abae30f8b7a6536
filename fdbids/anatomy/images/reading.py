"""Reading a user's NIfTI file: one affine, three dimensions, and no surprises in size."""

import logging
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage

from fdbids.anatomy.images.volume import Volume
from fdbids.errors import BadData, MissingInput

MAX_VOXELS = 512**3
MAX_LABEL = 2**31 - 1
VOXEL_MM = (0.1, 10.0)
MAX_FIELD_OF_VIEW_MM = 600
_DAMAGE: tuple[Any, ...] = (
    ImageFileError, HeaderDataError, OSError, EOFError, zlib.error, isal_zlib.error, ValueError,
)  # fmt: skip
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns

# nibabel logs each header that it repairs or refuses; ours is the message that names the file.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)


class StoredImage(NamedTuple):
    """An image as stored, and which of its header's affines placed it."""

    volume: Volume
    affine_from: str


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except BadData:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise MissingInput(f"{name} is missing or may not be read. Check the path.") from error
    except _DAMAGE as error:
        raise BadData(
            f"{name} is damaged or is not what its name says ({str(error).splitlines()[0]}). "
            "Copy or convert it again."
        ) from error


def _affine(image: Any, name: object) -> tuple[np.ndarray, str]:
    """NIfTI's rule: the sform if its code is set, else the qform."""
    if not isinstance(image.header, nib.Nifti1Header):
        return image.affine, "header"
    header = image.header
    if not (header["sform_code"] or header["qform_code"]):
        raise BadData(
            f"{name} has no orientation (sform_code and qform_code are 0), so left and right are "
            "unknown. Convert it again from DICOM, for instance with dcm2niix."
        )
    affine, origin = header.get_best_affine(), "sform" if header["sform_code"] else "qform"
    if origin == "sform" and header["qform_code"]:
        qform = header.get_qform()
        if np.linalg.det(qform) * np.linalg.det(affine) < 0:
            origin = "sform (the qform is its mirror image)"
        elif not np.allclose(qform, affine, atol=0.01):
            origin = "sform (the qform differs)"
    scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return np.diag([scale, scale, scale, 1]) @ affine, origin


def _check_shape(shape: tuple[int, ...], name: object) -> None:
    size = " x ".join(map(str, shape))
    if len(shape) < 3 or math.prod(shape[3:]) != 1 or min(shape) < 1:
        raise BadData(
            f"{name} is a {len(shape)}-D image of {size} voxels, not one 3-D volume. "
            "Save the one volume that should be measured."
        )
    if math.prod(shape) > MAX_VOXELS:
        raise BadData(
            f"{name} claims {size} voxels; the limit is {MAX_VOXELS:,} (512³). Check its header, "
            "or crop or resample it."
        )


def _check_geometry(affine: np.ndarray, shape: tuple[int, ...], name: object) -> None:
    sizes = nib.affines.voxel_sizes(affine)
    if not (
        np.isfinite(affine).all()
        and VOXEL_MM[0] <= sizes.min() <= sizes.max() <= VOXEL_MM[1]
        and (sizes * shape).max() <= MAX_FIELD_OF_VIEW_MM
    ):
        raise BadData(
            f"{name} has voxels of {' x '.join(f'{size:.3g}' for size in sizes)} mm; fdbids takes "
            f"{VOXEL_MM[0]} to {VOXEL_MM[1]:g} mm, in a field of view of up to "
            f"{MAX_FIELD_OF_VIEW_MM} mm. Check the voxel sizes and their unit in the header."
        )
    if abs(np.linalg.det(affine)) < 0.5 * sizes.prod():
        raise BadData(f"{name} has axes that are nearly parallel. Correct its header's affine.")


def read_image(source: str | Path | SpatialImage) -> StoredImage:
    """Read a 3-D image in its stored order of axes, after checking its header."""
    name = source if isinstance(source, str | Path) else source.get_filename() or "The image"
    with _decoding(name):
        image: Any = nib.load(source, mmap=False) if isinstance(source, str | Path) else source
        shape = tuple(int(side) for side in image.shape)
        _check_shape(shape, name)
        affine, origin = _affine(image, name)
        _check_geometry(affine, shape[:3], name)
        if image.get_data_dtype().kind not in "iufb":
            raise BadData(f"{name} holds colours or complex numbers. Save its magnitude.")
        if image is not source and str(source).endswith(".nii.gz"):
            # nibabel stops at the last voxel, short of the checksum that reveals damage.
            with igzip.open(str(source)) as stream:
                data = np.asanyarray(type(image).from_stream(stream).dataobj)
                stream.read(1)
        else:
            data = np.asanyarray(image.dataobj)
    data = data.reshape(shape[:3])
    return StoredImage(
        Volume(data.astype(data.dtype.newbyteorder("="), copy=False), affine), origin
    )


def voxel_volume(path: Path) -> float:
    """In the header's own units. No voxel is read."""
    with _decoding(path):
        image: Any = nib.load(path)
        return math.prod(image.header.get_zooms()[:3])


def read_labels(source: str | Path | SpatialImage) -> Volume:
    """Read a label image, as the smallest type of integer that holds it."""
    labels = read_image(source).volume
    data = np.nan_to_num(labels.data) if labels.data.dtype.kind == "f" else labels.data
    whole = data.dtype.kind != "f" or np.allclose(data, np.rint(data), rtol=0, atol=0.01)
    if not whole or data.min() < 0 or data.max() > MAX_LABEL:
        name = source if isinstance(source, str | Path) else "The image"
        raise BadData(
            f"{name} is not a label image: it holds fractions or negative numbers. Give one "
            "whole number for each region, and 0 elsewhere."
        )
    data = np.rint(data) if data.dtype.kind == "f" else data
    return labels.with_data(data.astype(np.min_scalar_type(int(data.max()))))


def reoriented(volume: Volume, like: np.ndarray | None = None) -> Volume:
    """Swap and flip axes to those of the affine ``like`` (default: RAS). Nothing is resampled."""
    target = nib.io_orientation(np.eye(4) if like is None else like)
    change = nib.orientations.ornt_transform(nib.io_orientation(volume.affine), target)
    affine = volume.affine @ nib.orientations.inv_ornt_aff(change, volume.data.shape)
    return Volume(nib.apply_orientation(volume.data, change), affine)
