"""Every publication that a methods text cites.

Each title and DOI was compared with published reference lists. Do the same for a new entry.
"""

from typing import NamedTuple


class Reference(NamedTuple):
    """One publication. ``authors`` names up to three; ``source`` is journal, volume and pages."""

    authors: str
    year: int
    title: str
    source: str
    doi: str

    @property
    def citation(self) -> str:
        """The words that cite it in a text, such as "Nadeau and Bengio 2003"."""
        surnames = [author.rpartition(" ")[0] for author in self.authors.split(", ")]
        names = f"{surnames[0]} et al." if len(surnames) > 2 else " and ".join(surnames)
        return f"{names} {self.year}"

    def __str__(self) -> str:
        return (
            f"{self.authors} ({self.year}). {self.title}. {self.source}. https://doi.org/{self.doi}"
        )


_PUBLICATIONS = (
    Reference(
        "Belloni A, Chernozhukov V, Hansen C",
        2014,
        "Inference on treatment effects after selection among high-dimensional controls",
        "Review of Economic Studies 81:608–650",
        "10.1093/restud/rdt044",
    ),
    Reference(
        "Benjamini Y, Hochberg Y",
        1995,
        "Controlling the false discovery rate: a practical and powerful approach to multiple "
        "testing",
        "Journal of the Royal Statistical Society, Series B 57:289–300",
        "10.1111/j.2517-6161.1995.tb02031.x",
    ),
    Reference(
        "DeLong ER, DeLong DM, Clarke-Pearson DL",
        1988,
        "Comparing the areas under two or more correlated receiver operating characteristic "
        "curves: a nonparametric approach",
        "Biometrics 44:837–845",
        "10.2307/2531595",
    ),
    Reference(
        "Feng Y, You H, Zhang Z, et al.",
        2019,
        "Hypergraph neural networks",
        "Proceedings of the AAAI Conference on Artificial Intelligence 33:3558–3565",
        "10.1609/aaai.v33i01.33013558",
    ),
    Reference(
        "Fisch L, Zumdick S, Barkhau C, et al.",
        2024,
        "deepbet: fast brain extraction of T1-weighted MRI using convolutional neural networks",
        "Computers in Biology and Medicine 179:108845",
        "10.1016/j.compbiomed.2024.108845",
    ),
    Reference(
        "Freedman D, Lane D",
        1983,
        "A nonstochastic interpretation of reported significance levels",
        "Journal of Business & Economic Statistics 1:292–298",
        "10.1080/07350015.1983.10509354",
    ),
    Reference(
        "Goetz CG, Tilley BC, Shaftman SR, et al.",
        2008,
        "Movement Disorder Society-sponsored revision of the Unified Parkinson's Disease Rating "
        "Scale (MDS-UPDRS): scale presentation and clinimetric testing results",
        "Movement Disorders 23:2129–2170",
        "10.1002/mds.22340",
    ),
    Reference(
        "Gorgolewski K, Burns CD, Madison C, et al.",
        2011,
        "Nipype: a flexible, lightweight and extensible neuroimaging data processing framework in "
        "Python",
        "Frontiers in Neuroinformatics 5:13",
        "10.3389/fninf.2011.00013",
    ),
    Reference(
        "Holmes CJ, Hoge R, Collins L, et al.",
        1998,
        "Enhancement of MR images using registration for signal averaging",
        "Journal of Computer Assisted Tomography 22:324–333",
        "10.1097/00004728-199803000-00032",
    ),
    Reference(
        "Jenkinson M, Beckmann CF, Behrens TEJ, et al.",
        2012,
        "FSL",
        "NeuroImage 62:782–790",
        "10.1016/j.neuroimage.2011.09.015",
    ),
    Reference(
        "Jost ST, Kaldenbach MA, Antonini A, et al.",
        2023,
        "Levodopa dose equivalency in Parkinson's disease: updated systematic review and proposals",
        "Movement Disorders 38:1236–1252",
        "10.1002/mds.29410",
    ),
    Reference(
        "Nadeau C, Bengio Y",
        2003,
        "Inference for the generalization error",
        "Machine Learning 52:239–281",
        "10.1023/A:1024068626366",
    ),
    Reference(
        "Satterthwaite FE",
        1946,
        "An approximate distribution of estimates of variance components",
        "Biometrics Bulletin 2:110–114",
        "10.2307/3002019",
    ),
    Reference(
        "Schoen D, Deutsch S, Mehta J, et al.",
        2025,
        "Boundary complexity of cortical and subcortical areas predicts deep brain stimulation "
        "outcomes in Parkinson's disease",
        "Nature Communications 16:5590",
        "10.1038/s41467-025-60695-4",
    ),
    Reference(
        "Seabold S, Perktold J",
        2010,
        "Statsmodels: econometric and statistical modeling with Python",
        "Proceedings of the 9th Python in Science Conference, 92–96",
        "10.25080/Majora-92bf1922-011",
    ),
    Reference(
        "Tibshirani R",
        1996,
        "Regression shrinkage and selection via the lasso",
        "Journal of the Royal Statistical Society, Series B 58:267–288",
        "10.1111/j.2517-6161.1996.tb02080.x",
    ),
    Reference(
        "Tustison NJ, Avants BB, Cook PA, et al.",
        2010,
        "N4ITK: improved N3 bias correction",
        "IEEE Transactions on Medical Imaging 29:1310–1320",
        "10.1109/TMI.2010.2046908",
    ),
    Reference(
        "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al.",
        2002,
        "Automated anatomical labeling of activations in SPM using a macroscopic anatomical "
        "parcellation of the MNI MRI single-subject brain",
        "NeuroImage 15:273–289",
        "10.1006/nimg.2001.0978",
    ),
    Reference(
        "Vickers AJ, Elkin EB",
        2006,
        "Decision curve analysis: a novel method for evaluating prediction models",
        "Medical Decision Making 26:565–574",
        "10.1177/0272989X06295361",
    ),
    Reference(
        "Wu CFJ",
        1986,
        "Jackknife, bootstrap and other resampling methods in regression analysis",
        "Annals of Statistics 14:1261–1295",
        "10.1214/aos/1176350142",
    ),
    Reference(
        "Yushkevich PA, Pluta J, Wang H, et al.",
        2016,
        "Fast automatic segmentation of hippocampal subfields and medial temporal lobe subregions "
        "in 3 Tesla and 7 Tesla T2-weighted MRI",
        "Alzheimer's & Dementia 12:P126–P127",
        "10.1016/j.jalz.2016.06.205",
    ),
)
REFERENCES = {reference.citation: str(reference) for reference in _PUBLICATIONS}


def references_in(text: str) -> list[str]:
    """The reference list of a text.

    Parameters
    ----------
    text
        Prose that cites publications by the keys of ``REFERENCES``.

    Returns
    -------
    The full entry of each publication that is cited, once, in alphabetical order.

    Examples
    --------
    >>> references_in("The LASSO (Tibshirani 1996) selected the regions.")[0][:41]
    'Tibshirani R (1996). Regression shrinkage'
    """
    return sorted(entry for citation, entry in REFERENCES.items() if citation in text)
