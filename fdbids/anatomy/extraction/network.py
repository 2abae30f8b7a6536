"""deepbet's 3-D LinkNet, evaluated from its published weights in about a third of its own time.

deepbet's TorchScript copies each feature map to normalise it, and its largest maps hold 134 MB.
Here they are normalised in place, and the first is pooled slab by slab and never stored. Only
convolutions and elementwise steps use several threads, so their number cannot change the result.
"""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_CHANNELS_LAST = torch.channels_last_3d
_EPSILON = 1e-5  # of instance normalisation
_ROW = 1024  # numbers that are summed side by side; a multiple of every count of channels
_SLAB = 4  # pooled planes at a time


def _voxels(features: Tensor) -> Tensor:
    """A view with the channels on the last axis, which is how they lie in memory."""
    return features[0].permute(1, 2, 3, 0)


def _convolution(features: Tensor, kernel: Tensor, stride: int, padding: list[int]) -> Tensor:
    kernel = kernel.to(memory_format=_CHANNELS_LAST)
    if not torch.backends.mkldnn.is_available():
        result = functional.conv3d(features, kernel, None, stride, padding)
        return result.contiguous(memory_format=_CHANNELS_LAST)
    # conv3d would leave the smaller maps to a slow method, chosen by the number of threads.
    return torch.mkldnn_convolution(features, kernel, None, padding, 3 * [stride], [1, 1, 1], 1)


def _moments(features: Tensor) -> np.ndarray:
    """The mean and the mean square of each channel."""
    rows = _voxels(features).numpy().reshape(-1, _ROW)
    sums = np.array([rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)], float) / len(rows)
    return sums.reshape(2, -1, features.shape[1]).mean(axis=1)


def _normalised(features: Tensor, moments: np.ndarray | None = None) -> Tensor:
    features = features.contiguous(memory_format=_CHANNELS_LAST)
    mean, square = _moments(features) if moments is None else moments
    scale = 1 / np.sqrt(np.maximum(square - mean**2, 0) + _EPSILON)
    gain, offset = (
        torch.from_numpy(np.resize(each, _ROW).astype(np.float32))
        for each in (scale, -mean * scale)
    )
    rows = _voxels(features).view(-1, _ROW)
    torch.addcmul(offset, rows, gain, out=rows)
    return features


def _pooled(values: Tensor, axis: int) -> Tensor:
    """The maximum of each even place and its two neighbours."""
    values = values.movedim(axis, 0)
    pooled = torch.maximum(values[::2], values[1::2])
    torch.maximum(pooled[1:], values[1:-1:2], out=pooled[1:])
    return pooled.movedim(0, axis)


class Network:
    """The network whose weights are in one of deepbet's files."""

    def __init__(self, file: Path) -> None:
        with warnings.catch_warnings(action="ignore"):  # torch.jit.load is deprecated
            self._weights = torch.jit.load(file, map_location="cpu").state_dict()

    def _kernel(self, layer: str) -> Tensor:
        return self._weights[f"{layer}.weight"]

    def _convolved(self, features: Tensor, layer: str, stride: int = 1) -> Tensor:
        """Normalisation removes a layer's bias, so that is never added."""
        kernel = self._kernel(layer)
        return _normalised(_convolution(features, kernel, stride, 3 * [kernel.shape[2] // 2]))

    def _transposed(self, features: Tensor, layer: str, stride: int) -> Tensor:
        kernel = self._kernel(layer)
        if stride > 1:
            return _normalised(functional.conv_transpose3d(features, kernel, None, stride, 1, 1))
        mirrored = kernel.transpose(0, 1).flip(2, 3, 4)
        return _normalised(_convolution(features, mirrored, 1, [1, 1, 1]))

    def _stem(self, image: Tensor) -> Tensor:
        """A wide convolution, normalisation and pooling. The last two may change places."""
        kernel, slabs, moments = self._kernel("init.0"), [], []
        for start in range(0, len(image), 4 * _SLAB):
            before, after = 3 - start, start + 4 * _SLAB + 2 - len(image)
            part = image[max(-before, 0) : start + 4 * _SLAB + 2]
            part = functional.pad(part, (0, 0, 0, 0, max(before, 0), max(after, 0)))
            slab = _convolution(part[None, None], kernel, 2, [0, 3, 3])
            moments.append(_moments(slab))
            slabs.append(_pooled(_pooled(_voxels(slab), 1), 2))
        pooled = _pooled(torch.cat(slabs), 0).permute(3, 0, 1, 2)[None]
        return _normalised(pooled, np.mean(moments, axis=0)).relu_()

    def _residual(self, features: Tensor, block: str) -> Tensor:
        halves = f"{block}.downsample.0.weight" in self._weights
        inner = self._convolved(features, f"{block}.double_conv.0", 2 if halves else 1).relu_()
        shortcut = self._convolved(features, f"{block}.downsample.0", 2) if halves else features
        return self._convolved(inner, f"{block}.double_conv.3").add_(shortcut).relu_()

    @torch.inference_mode()
    def is_brain(self, image: np.ndarray) -> np.ndarray:
        """Where brain is likelier than not, in a normalised cube of 128 or 256 voxels a side."""
        features, skipped = self._stem(torch.from_numpy(image)), []
        for level in range(4):
            skipped.append(features)
            for block in (1, 2):
                features = self._residual(features, f"down{level}.block{block}")
        for level, stride in enumerate((2, 2, 2, 1)):
            features = self._convolved(features, f"up{level}.conv1.0").relu_()
            features = self._transposed(features, f"up{level}.tp_conv.0", stride).relu_()
            features = self._convolved(features, f"up{level}.conv2.0").relu_().add_(skipped.pop())
        features = self._transposed(features, "tp_conv1.0", 2).relu_()
        features = self._convolved(features, "conv.0").relu_()
        return self._decided(_voxels(features).numpy())

    def _decided(self, features: np.ndarray) -> np.ndarray:
        """The last layer turns each voxel into eight, with a score for background and for brain."""
        kernel, bias = (self._weights[f"tp_conv2.{part}"].numpy() for part in ("weight", "bias"))
        contrast, side = (kernel[:, 1] - kernel[:, 0]).reshape(-1, 8), len(features)
        mask = np.empty((side, 2, side, 2, side), np.uint16)
        for plane, target in zip(features, mask, strict=True):
            # Neighbours along the last axis move together, as one number of two bytes.
            is_brain = plane.reshape(-1, len(contrast)) @ contrast > bias[0] - bias[1]
            target[:] = is_brain.view(np.uint16).reshape(side, side, 2, 2).transpose(2, 0, 3, 1)
        return mask.view(bool).reshape(3 * [2 * side])
