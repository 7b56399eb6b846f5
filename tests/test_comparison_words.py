import pytest

from cytoshift.report.findings.comparisons import Comparison


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (("condition", "infected", "control"), "in infected than in control"),
        (("day", "28", "6", "sex = F"), "in day 28 than in day 6, where sex = F"),
        (("age", "per 10", "mean (47)"), "as age rises by 10"),
        (("CMV", "Positive", "Negative"), "in CMV Positive than in CMV Negative"),
        (("diet a:b", "rich", "lean"), "in rich than in lean"),
        (("arm:visit", "drug:day7", "mock:day0"), "from day0 to day7 in drug, over and above the change in mock"),
        (("age:arm", "per 1:drug", "mean (4):mock"), "as age rises by 1 in drug, over and above the change in mock"),
        (("a:b:c", "x:y:z", "u:v:w"), "in the interaction a:b:c (x:y:z against u:v:w)"),
    ],
)
def test_a_comparison_says_what_is_set_against_what(labels, words):
    assert Comparison(*labels).than == words
