"""The sixteen public composition studies: their designs, the priors that they teach, and random splits of them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import composition_data

from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.approximation import Regressors, approximate_posterior
from cytoshift.composition.fit.priors import Normal, Pooling, Priors
from cytoshift.config.composition import CompositionOptions
from cytoshift.config.formula import parse_formula
from cytoshift.io.composition.samples import samples_from_frames

# The first term of each is the condition within which samples are split.
FORMULAS = {
    "pbmc_aging": "~ age_group + sex",
    "haber_gut": "~ condition",
    "heart": "~ Condition + Sex",
    "kang_paired": "~ stim + (1 | ind)",
    "kuppe_infarct": "~ Patient_group + Age",
    "huang_2x2": "~ Age * Sex",
    "sccomp_example": "~ type",
    "fetal_atac": "~ Tissue",
    "adams_lung": "~ Disease_Identity",
    "bassez_breast": "~ expansion",
    "kfoury_marrow": "~ Status",
    "kim_lung": "~ Tissue",
    "lee_glioma": "~ condition",
    "wu_breast": "~ subtype",
    "zhang_tnbc": "~ Tissue",
    "gong_longitudinal": "~ age_group + subject.cmv + subject.biologicalSex + (1 | subject.subjectGuid)",
}
SUBJECT = "subject.subjectGuid"
_VAGUE_SD = Pooling(Normal(np.log(0.5), 2), Normal(0, 0.5), Normal(0, 3), Normal(np.log(0.35), 1))
_VAGUE = Priors(_VAGUE_SD, _VAGUE_SD._replace(typical=Normal(0, 1)), _VAGUE_SD)


def study_of(counts, samples, formula, **keys):
    options = CompositionOptions.parse({"formula": formula} | keys, "benchmark")
    return build_study(samples_from_frames(counts, samples, options.columns), options, options.baseline)[0], options


def annotations(data, name):
    """The study's counts, and also those of its broad types where the authors give both."""
    counts, samples = composition_data(data, name)
    tables = [counts]
    if (coarse := data / "composition" / name / "coarse_counts.tsv").exists():
        tables.append(pd.read_csv(coarse, sep="\t", index_col=0).loc[counts.index])
    return tables, samples


@cache
def _estimates(data, name):
    """For each kind of variability, the study's own estimates under vague priors."""
    tables, samples = annotations(data, name)
    kinds = ([], [], [])
    for counts in tables:
        study, _ = study_of(counts, samples, FORMULAS[name])
        fit = approximate_posterior(study.counts.to_numpy(), Regressors.of(study.design), _VAGUE)
        for kind, estimates in zip(kinds, ([fit.log_sigma], fit.log_ratios, fit.log_taus), strict=True):
            kind += [([*own.line, own.log_spread], own.pooling_sd) for own in estimates]
    return kinds


def _population(studies, centred):
    """The normal that the next study's value comes from, given each study's estimates and their errors.

    Its SD is averaged over a flat prior, and every study counts once however many estimates it has.
    """
    weight = np.concatenate([np.full(len(own), 1 / len(own)) for own in studies])
    value, error = np.concatenate(studies).T
    sd = np.linspace(0.005, 2, 400)[:, None]
    precision = weight / (sd**2 + error**2)
    mean = np.zeros(len(sd)) if centred else (precision * value).sum(1) / precision.sum(1)
    mean_variance = np.zeros(len(sd)) if centred else 1 / precision.sum(1)
    misfit = (precision * (value - mean[:, None]) ** 2 + weight * np.log(sd**2 + error**2)).sum(1)
    chance = np.exp((misfit.min() - misfit) / 2) * (1 if centred else np.sqrt(mean_variance))
    chance /= chance.sum()
    return Normal(round(float(chance @ mean), 2), round(float(np.sqrt(chance @ (sd[:, 0] ** 2 + mean_variance))), 2))


@cache
def learn_priors(data, without=None):
    """Two studies alone have a random intercept, so its SD takes the prior of the SD between samples."""
    studies = [_estimates(data, name) for name in FORMULAS if name != without]

    def pooling(kind, centred):
        found = [np.array(study[kind]) for study in studies if study[kind]]
        return Pooling(*(_population([own[:, :, part] for own in found], centred and part < 3) for part in range(4)))

    samples = pooling(0, centred=False)
    return Priors(samples, pooling(1, centred=True), samples)


class Pool(NamedTuple):
    """Sets of samples that are alike but for chance."""

    study: str
    sets: list[pd.DataFrame]
    fold: float  # of the changes that are planted


@cache
def pools(data):
    """Each annotation of each study, by condition; and the visits of single subjects, which vary as little as mice."""
    found = []
    for name, formula in FORMULAS.items():
        tables, samples = annotations(data, name)
        for counts in tables:
            if SUBJECT in samples:
                found.append(Pool(name, [own for _, own in counts.groupby(samples[SUBJECT])], 2))
                counts = counts[~samples[SUBJECT].duplicated()]
            condition = samples[parse_formula(formula).fixed[0]]
            found.append(Pool(name, [own for _, own in counts.groupby(condition)], 4))
    return found
