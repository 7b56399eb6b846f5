import numpy as np
import pandas as pd
import pytest

from cytoshift import UserError
from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.replication import has_replicates
from cytoshift.composition.design.study import build_study
from cytoshift.config.composition import CompositionCall
from cytoshift.config.formula import parse_formula
from cytoshift.io.composition.samples import samples_from_frames

SAMPLES = pd.DataFrame(
    {
        "dose": ["low", "high", "none"] * 4,
        "sex": ["f"] * 6 + ["m"] * 6,
        "site": ["x"] * 6 + ["y"] * 6,
        "donor": list("aaabbbcccddd"),
        "treated": ["yes", "no"] * 6,
        "age": np.arange(12.0) ** 2,
        "rare": ["p"] * 9 + ["q"] * 3,
    }
)


def design_of(formula, samples=SAMPLES, **keys):
    options = CompositionCall.parse({"formula": formula} | keys, "test")
    counts = pd.DataFrame({"T": np.arange(len(samples)) + 500, "B": 9})
    data = samples_from_frames(counts, samples, options.columns, options)
    design = build_study(data, options, options.baseline)[0].design
    return design, build_contrasts(design, options)


def labels(formula, **keys):
    design, contrasts = design_of(formula, **keys)
    return [tuple(contrast.labels(design).values()) for contrast in contrasts]


@pytest.mark.parametrize(
    ("text", "terms", "random"),
    [
        ("~ a + b", "a b", ()),
        ("a*b", "a b a:b", ()),
        ("~ (a + b) * c + b:c", "a b c a:c b:c", ()),
        ("~ 1 + a + (1|d) + (1 | `e (x)`)", "a", ("d", "e (x)")),
        ("~ 0 + a", "a", ()),
        ("~ a - 1", "a", ()),
        ("~ PD-1", "PD-1", ()),
        ("~ a + (1 + a | d)", "a", ("d",)),
        ("~ a + (a || d)", "a", ("d",)),
        ("~ x.y/z", "x.y/z", ()),
    ],
)
def test_formulas(text, terms, random):
    formula = parse_formula(text)
    assert (" ".join(map(":".join, formula.terms)), formula.random) == (terms, random)


@pytest.mark.parametrize(
    "text",
    ["y ~ a", "~ log(a)", "~ a +", "~ (a | d)", "~ a:b", "~ a * (1 | d)", "~ a + (1 | a)", "", "~ open('x', 'w')"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(UserError):
        parse_formula(text)


def test_which_contrasts_are_made():
    assert labels("~ dose", baseline={"dose": "none"}) == [("dose", "high", "none", ""), ("dose", "low", "none", "")]
    assert labels("~ dose + sex", contrasts="pairwise", adjust_for="sex", levels={"dose": ["none", "low"]}) == [
        ("dose", "low", "none", ""),
        ("dose", "high", "none", ""),
        ("dose", "high", "low", ""),
    ]
    assert labels("~ treated", baseline={"treated": True}) == [("treated", "no", "yes", "")]  # YAML's reading of yes


@pytest.mark.parametrize("model", ["overdispersed", "multinomial"])
def test_contrasts_equal_dummy_coded_coefficients(model):
    design, contrasts = design_of("~ dose * sex + age", model=model, per={"age": 10})
    low, none, male = SAMPLES["dose"] == "low", SAMPLES["dose"] == "none", SAMPLES["sex"] == "m"
    dummies = np.column_stack([np.ones(12), low, none, male, SAMPLES["age"] / 10, low & male, none & male])
    response = np.random.default_rng(0).normal(size=12)
    beta, expected = (np.linalg.lstsq(matrix, response)[0] for matrix in (design.matrix, dummies))
    np.testing.assert_allclose([contrast.row(design) @ beta for contrast in contrasts], expected[1:])


def test_one_level_against_several_is_against_their_mean():
    named = {"term": "dose", "level": "none", "baseline": ["low", "high"]}
    design, (contrast,) = design_of("~ 0 + dose", contrasts=[named])
    response = pd.Series(np.random.default_rng(0).normal(size=12))
    means = response.groupby(SAMPLES["dose"]).mean()
    estimate = contrast.row(design) @ np.linalg.lstsq(design.matrix, response)[0]
    assert estimate == pytest.approx(means["none"] - (means["low"] + means["high"]) / 2)
    assert [label[1:3] for label in labels("~ dose", contrasts="rest")] == [
        ("high", "low + none"),
        ("low", "high + none"),
        ("none", "high + low"),
    ]


def test_a_donor_that_pairs_the_samples_is_not_tested():
    assert {label[0] for label in labels("~ treated + donor")} == {"treated"}
    assert {label[0] for label in labels("~ donor")} == {"donor"}
    assert {label[0] for label in labels("~ treated + donor", baseline={"donor": "b"})} == {"treated", "donor"}


def test_replicates_are_donors_where_whole_donors_are_compared():
    def replicated(formula):
        design, contrasts = design_of(formula)
        return has_replicates(design, contrasts[0].row(design))

    assert replicated("~ rare")
    assert not replicated("~ rare + (1 | donor)")  # q is a single donor
    assert replicated("~ sex + (1 | donor)")
    assert replicated("~ dose + (1 | donor)")


def test_a_single_repeat_pairs_nothing():
    assert not design_of("~ treated + (1 | donor)", SAMPLES.assign(donor=list("aabcdefghijk")))[0].random
    assert design_of("~ treated + (1 | donor)", SAMPLES.assign(donor=list("aabbcdefghij")))[0].random


def test_a_slope_turns_about_the_mean_of_its_covariate():
    design, _ = design_of("~ age + (1 + age | donor)")
    intercept, slope = design.random_effects
    assert (intercept.name, slope.name) == ("donor", "donor_age")
    age = SAMPLES["age"].to_numpy()
    np.testing.assert_allclose(slope.loading, (age - age.mean()) / (2 * age.std()), atol=1e-12)


def test_two_huge_random_effects_are_refused_before_any_fit():
    index = np.arange(4000)
    samples = pd.DataFrame({"donor": [f"d{at // 2}" for at in index], "pool": [f"p{at % 1900}" for at in index]})
    options = CompositionCall(formula="~ (1 | donor) + (1 | pool)")
    counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (4000, 5)), columns=list("ABCDE"))
    with pytest.raises(UserError, match="Keep only the random effect that has the most levels"):
        build_study(samples_from_frames(counts, samples, options.columns), options, {})


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("~ dose + sex + site", {}, "'sex' and 'site' are confounded"),
        ("~ sex * rare", {}, "some combinations of their levels have no sample"),
        ("~ dose", {"baseline": {"dose": "nil"}}, "The levels are 'high', 'low', 'none'"),
        ("~ dose", {"baseline": {"sex": "f"}}, "'sex' is not a term"),
        ("~ age", {"baseline": {"age": 0}}, "List it under categorical"),
        ("~ doze", {}, "Did you mean 'dose'"),
        ("~ sex", {"subset": {"site": "x"}}, "is 'f' in every sample"),
        ("~ dose + (1 | age)", {}, "groups nothing"),
        ("~ sex + (1 + sex | donor)", {}, "never changes within"),
        ("~ dose", {"contrasts": [{"term": "dose", "level": "low", "baseline": ["low", "high"]}]}, "with itself"),
        (
            "~ dose + sex",
            {"contrasts": [{"term": "sex", "level": "m", "baseline": "f", "within": {"dose": "low"}}]},
            r"sex \* dose",
        ),
    ],
)
def test_bad_designs_are_named(formula, keys, message):
    with pytest.raises(UserError, match=message):
        design_of(formula, **keys)
