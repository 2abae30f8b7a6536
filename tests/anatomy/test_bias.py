"""N4 on a grid, against ITK's."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from fdbids.anatomy import bias
from fdbids.anatomy.atlases.reference import COLIN27, template_brain


def by_itk(image, tissue):
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetNumberOfControlPoints([bias.CONTROL_POINTS] * 3)
    n4.SetBiasFieldFullWidthAtHalfMaximum(bias.FWHM)
    n4.SetMaximumNumberOfIterations([bias.ITERATIONS])
    n4.SetConvergenceThreshold(0)
    n4.Execute(itk := sitk.GetImageFromArray(image), sitk.GetImageFromArray(tissue.view(np.uint8)))
    return sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(itk))


@pytest.mark.parametrize(("seed", "slices"), [(0, None), (1, None), (2, 12), (3, 4)])
def test_the_field_is_that_of_itk(seed, slices):
    random = np.random.default_rng(seed)
    brain = template_brain(COLIN27).data[seed::6, ::6, 20::6][..., :slices]
    field = ndimage.gaussian_filter(random.normal(size=brain.shape), 6)
    image = (brain * np.exp(0.15 * field / field.std())).astype(np.float32)
    tissue = brain > 0.3
    theirs = by_itk(image, tissue)[tissue]
    assert theirs.std() > 0.03
    assert np.abs(bias.log_bias(image, tissue)[tissue] - theirs).max() < 0.002


def test_an_even_image_has_no_bias():
    image = np.full((9, 8, 7), 0.7, np.float32)
    assert np.abs(bias.log_bias(image, image > 0)).max() < 1e-4
