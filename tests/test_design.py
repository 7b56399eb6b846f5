import numpy as np
import pandas as pd
import pytest

from cytoshift import UserError
from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.replication import welch_degrees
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
    design = build_study(samples_from_frames(counts, samples, options.columns, options), options, options.baseline)[
        0
    ].design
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


def test_degrees_of_freedom_are_welchs():
    def degrees(formula):
        design, contrasts = design_of(formula)
        return welch_degrees(design, contrasts[0].row(design))

    assert degrees("~ rare") == pytest.approx((1 / 9 + 1 / 3) ** 2 / (1 / 9**2 / 8 + 1 / 3**2 / 2))
    assert degrees("~ sex + (1 | donor)") == pytest.approx(2)
    assert degrees("~ rare + (1 | donor)") == 0  # q is a single donor
    assert degrees("~ dose + (1 | donor)") == pytest.approx(6)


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
