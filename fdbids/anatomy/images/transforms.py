"""Reading FreeSurfer's affines, and writing warps as ITK transforms, which ANTs can apply.

SimpleITK's writer is not used. Its files are five times as large (13 MB a warp), and they hold the
time of writing, so that no two runs would give the same bytes.
"""

import io
import re
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from nibabel.affines import apply_affine, from_matvec

from fdbids.anatomy.images.volume import LPS, Volume, rigid_part
from fdbids.errors import BadData

_STEP_MM = 1 / 32  # far finer than the registration; rounding to it shrinks the file fourfold


def _add(group: h5py.Group, kind: str, fixed: np.ndarray, parameters: np.ndarray) -> None:
    part = group.create_group(str(len(group)))
    part.create_dataset(
        "TransformType", data=[f"{kind}_float_3_3"], dtype=h5py.string_dtype("ascii")
    )
    if len(parameters):
        part["TransformFixedParameters"] = fixed
        stored = part.create_dataset(
            "TransformParameters",
            parameters.shape,
            "<f4",
            chunks=parameters.shape,
            compression="gzip",
            shuffle=True,
        )
        # HDF5's own two filters, the shuffle of bytes and deflate, take five times as long.
        shuffled = parameters.astype("<f4").view(np.uint8).reshape(-1, 4).T.tobytes()
        stored.id.write_direct_chunk((0,), isal_zlib.compress(shuffled))


def write_transform(path: Path, warp: Volume) -> None:
    """Write the map from the warp's grid to its values: a rigid move, then displacements.

    The rigid move takes up the mean displacement, so the map stays sensible beyond the grid.
    """
    rotation = rigid_part(warp.affine)[:3, :3].T
    centre = apply_affine(warp.affine, (np.array(warp.grid.shape) - 1) / 2)
    rigid = from_matvec(rotation, warp.data.mean(axis=(0, 1, 2), dtype=float) - rotation @ centre)
    grid = warp.grid.moved(rigid)
    displacements = np.rint((warp.data - grid.points()) * (LPS / _STEP_MM)) * _STEP_MM + 0.0
    geometry = [grid.shape, grid.affine[:3, 3] * LPS, grid.spacing, np.diag(LPS).ravel()]
    matrix = [(rotation * np.outer(LPS, LPS)).ravel(), rigid[:3, 3] * LPS]
    # Built in memory, so that a full disk is an ordinary OSError and not HDF5's.
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        group = file.create_group("TransformGroup")
        _add(group, "CompositeTransform", np.empty(0), np.empty(0))
        # ITK applies the last one first.
        field = displacements.transpose(2, 1, 0, 3).ravel()
        _add(group, "DisplacementFieldTransform", np.concatenate(geometry), field)
        _add(group, "AffineTransform", np.zeros(3), np.concatenate(matrix))
    path.write_bytes(content.getbuffer())


def read_lta(path: Path) -> np.ndarray:
    """The matrix of a FreeSurfer LTA file, from its source's world to its destination's."""
    text = path.read_text(errors="replace")

    def numbers(after: str, count: int, within: str = text) -> np.ndarray:
        return np.array(re.split(after, within, maxsplit=1, flags=re.M)[1].split()[:count], float)

    def affine(volume: str) -> np.ndarray:
        shape, sizes, *axes, centre = (
            numbers(rf"^{key}\s*=", 3, text.split(f"{volume} volume info")[1])
            for key in ("volume", "voxelsize", "xras", "yras", "zras", "cras")
        )
        linear = np.transpose(axes) * sizes
        return from_matvec(linear, centre - linear @ (shape / 2))

    try:
        matrix, [kind] = numbers("^1 4 4", 16).reshape(4, 4), numbers(r"^type\s*=", 1)
        if kind not in (0, 1):
            raise ValueError(f"type {kind:g} maps neither voxels nor world coordinates")
        return matrix if kind else affine("dst") @ matrix @ np.linalg.inv(affine("src"))
    except (IndexError, ValueError) as error:
        raise BadData(
            f"{path} is not an LTA file that can be used ({error}). Copy it again."
        ) from error
