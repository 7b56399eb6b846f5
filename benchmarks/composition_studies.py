"""The sixteen public composition studies: their designs, the priors that they teach, and random splits of them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import composition_data

from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.approximation import Regressors, approximate_posterior
from cytoshift.composition.fit.priors import LEARNT, Normal, Pooling, Priors
from cytoshift.config.composition import CompositionCall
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
_FEWEST_TYPES = 5  # with two of fewer changed, nothing says which those are
_VAGUE_SD = Pooling(Normal(np.log(0.5), 2), Normal(0, 0.5), Normal(0, 3), Normal(np.log(0.35), 1))
_VAGUE = Priors(_VAGUE_SD, _VAGUE_SD._replace(typical=Normal(0, 1)), _VAGUE_SD)


def study_of(counts, samples, formula, **keys):
    options = CompositionCall.parse({"formula": formula} | keys, "benchmark")
    return build_study(samples_from_frames(counts, samples, options.columns, options), options, {})[0], options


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


def _pooling(studies, centred=False, spread_slope=0.0):
    """Each study is an array of estimates x (value, error) x the four parts of a pooling."""
    line = [_population([own[:, :, part] for own in studies], centred) for part in range(3)]
    at_zero = [np.column_stack([own[:, 0, 3] - spread_slope * own[:, 0, 0], own[:, 1, 3]]) for own in studies]
    return Pooling(*line, _population(at_zero, centred=False), spread_slope)


def _spread_slope(studies):
    """By weighted regression of the studies' log spreads on their typical values."""
    weight = np.concatenate([np.full(len(own), 1 / len(own)) for own in studies])
    value, error = np.concatenate(studies).transpose(1, 0, 2)
    between_studies = _pooling(studies).log_spread.sd
    precision = weight / (error[:, 3] ** 2 + between_studies**2)
    return round(float(np.polyfit(value[:, 0], value[:, 3], 1, w=np.sqrt(precision))[0]), 2)


@cache
def learn_priors(data, without=None):
    """Two studies alone have a random intercept, so its SD takes the prior of the SD between samples."""

    def estimates(kind):
        return [np.array(found) for name in FORMULAS if name != without and (found := _estimates(data, name)[kind])]

    samples = _pooling(estimates(0), spread_slope=_spread_slope(estimates(0)))
    groups = _pooling(estimates(1), centred=True)._replace(typical=LEARNT.groups.typical)
    return Priors(samples, groups, samples)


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
            sets = [own for _, own in counts.groupby(condition) if (own.mean() >= 10).sum() >= _FEWEST_TYPES]
            found.append(Pool(name, sets, 4))
    return found


class Split(NamedTuple):
    study: str
    counts: pd.DataFrame
    samples: pd.DataFrame  # `group`, and `donor` where samples are paired
    truth: pd.Series  # each type's log2 change in group b


def plant(study, counts, samples, rng, changed, fold):
    """Thins `changed` common types in one side: in group b, or in all the others."""
    counts = counts.loc[:, counts.sum() > 0].copy()
    in_b = bool(rng.integers(2))
    thinned = (samples["group"] == "b").to_numpy() == in_b
    common = counts.columns[counts.mean() >= 10]
    if changed == "third":
        changed = counts.shape[1] // 3
    truth = pd.Series(0.0, counts.columns)
    for name in rng.choice(common, min(changed, len(common)), replace=False):
        counts.loc[thinned, name] = rng.binomial(counts.loc[thinned, name], 1 / fold)
        truth[name] = -np.log2(fold) if in_b else np.log2(fold)
    return Split(study, counts, samples, truth)


def draw_samples(pool, sizes, rng):
    """Real samples of one condition, dealt into groups a, b and so on. None if the pool has too few."""
    large = [own for own in pool.sets if len(own) >= sum(sizes)]
    if not large:
        return None
    counts = large[rng.integers(len(large))]
    counts = counts.iloc[rng.permutation(len(counts))[: sum(sizes)]]
    return counts, pd.DataFrame({"group": np.repeat(list("abcd")[: len(sizes)], sizes)}, counts.index)


def random_splits(data, sizes, changed, each, rng, fold=None):
    """`each` from every pool, or more where few pools are large enough. A quarter are left unchanged."""
    usable = [pool for pool in pools(data) if any(len(own) >= sum(sizes) for own in pool.sets)]
    for pool in usable:
        for number in range(each * (len(pools(data)) // len(usable))):
            planted = 0 if number % 4 == 3 else changed
            yield plant(pool.study, *draw_samples(pool, sizes, rng), rng, planted, fold or pool.fold)


def paired_splits(data, pairs, singles, each, rng):
    """Two real samples of each of some donors go one to each group, and `singles` more donors give each group one."""
    for name, column in (("kang_paired", "ind"), ("gong_longitudinal", SUBJECT)):
        counts, samples = composition_data(data, name)
        donors = [own.index for _, own in samples.groupby(column) if len(own) >= 2]
        if len(donors) < pairs + 2 * singles:
            continue
        for number in range(each):
            rows = []
            for donor, at in enumerate(rng.permutation(len(donors))[: pairs + 2 * singles]):
                groups = "ab" if donor < pairs else "ab"[donor % 2]
                chosen = rng.permutation(donors[at])
                rows += [(sample, group, f"d{donor}") for sample, group in zip(chosen, groups, strict=False)]
            dealt = pd.DataFrame(rows, columns=["sample", "group", "donor"]).set_index("sample")
            yield plant(name, counts.loc[dealt.index], dealt, rng, 0 if number % 4 == 3 else 2, fold=2)


def donor_splits(data, donors, visits, each, rng):
    """Whole subjects are dealt to two groups of `donors`, each with up to this many visits. Nothing is changed."""
    counts, samples = composition_data(data, "gong_longitudinal")
    subjects = [own.index for _, own in samples.groupby(SUBJECT)]
    for _ in range(each):
        rows = []
        for donor, at in enumerate(rng.permutation(len(subjects))[: 2 * donors]):
            rows += [(sample, "ab"[donor % 2], f"d{donor}") for sample in rng.permutation(subjects[at])[:visits]]
        dealt = pd.DataFrame(rows, columns=["sample", "group", "donor"]).set_index("sample")
        yield plant("gong_longitudinal", counts.loc[dealt.index], dealt, rng, 0, fold=1)
