import runpy

import pytest
import yaml
from helpers import ROOT

from cytoshift import UserError
from cytoshift.config.file import read_config
from cytoshift.config.run import Config

COMPOSITION = {"counts": "c.tsv", "formula": "~ a"}
CLONES = {"matrix": "m", "assignments": "a.tsv", "pairs": "all"}


def test_the_template_is_a_valid_config_with_the_defaults():
    config = Config.parse(read_config(ROOT / "config" / "config.yaml"), "template")
    assert (str(config.outdir), config.seed, config.fdr) == ("results", 1, 0.05)
    assert (config.clones.test, config.clones.min_x, config.analyses[""].model) == ("calibrated", 0, "overdispersed")


def test_min_x_follows_the_test_unless_given():
    def min_x(**keys):
        return Config.parse({"clones": CLONES | keys}, "x").clones.min_x

    assert (min_x(test="decal"), min_x(test="decal", min_x=0)) == (1, 0)


def test_a_matrix_alone_serves_the_power_analysis():
    config = Config.parse({"clones": {"matrix": "/m"}, "power": {"clones": None}}, "x")
    assert (config.clones, list(map(str, config.power.clones.matrix))) == (None, ["/m"])


def test_named_analyses_inherit_what_applies_to_them():
    shared = COMPOSITION | {"baseline": {"a": "x"}, "chains": 3}
    analyses = Config.parse(
        {"composition": shared | {"analyses": {"one": None, "two": {"formula": "~ b"}}}}, "x"
    ).analyses
    assert [(own.chains, own.baseline, own.ignore_columns) for own in analyses.values()] == [
        (3, {"a": "x"}, ["b"]),
        (3, {}, ["a"]),
    ]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "nothing to run"),
        ({"compositon": COMPOSITION}, "compositon: unknown key. Did you mean 'composition'"),
        ({"composition": COMPOSITION | {"chain": 2}}, "composition.chain: unknown key. Did you mean 'chains'"),
        ({"composition": COMPOSITION | {"analyses": {"x": {"modle": 1}}}}, "composition.analyses.x.modle: .* 'model'"),
        ({"composition": COMPOSITION | {"analyses": {"../x": {}}}}, "becomes a folder"),
        ({"composition": {"counts": "c.tsv"}}, "composition.formula: this key is required"),
        ({"composition": COMPOSITION | {"formula": "~ f(x)"}}, "composition.formula: .*out of place"),
        ({"composition": COMPOSITION | {"cells": "x"}}, "either counts or cells"),
        ({"composition": COMPOSITION, "fdr": 5}, "fdr: the value should be less than 1, but it is 5"),
        ({"clones": CLONES | {"test": "wald"}}, "clones.test: .*'calibrated' or 'decal'"),
        ({"clones": CLONES | {"shards": 0}}, "clones.shards: "),
        ({"clones": "x"}, "clones: expected indented keys"),
        ({"power": {"clones": {"nclones": 3}}}, "Did you mean 'n_clones'"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(UserError, match=f"my.yaml: .*{message}"):
        Config.parse(config, "my.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "line 2: the key 'seed' stands twice"),
        ("a:\n\tb: 1", "line 2"),
        ("", "no keys"),
        ("a: " + "[" * 600 + "]" * 600, "levels of nesting"),
        ("a: &a [1, *a]", "inside its own anchor"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "values in a config",
        ),
    ],
    ids=range(6),
)
def test_bad_yaml(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_config(tmp_path / "c.yaml")


def test_the_reference_page_and_the_schema_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts" / "reference_pages.py"))["generated"]().items():
        assert path.read_text() == text, "run scripts/reference_pages.py"


def test_the_conda_environment_has_the_pinned_versions():
    pinned = {line.split(" ;")[0] for line in (ROOT / "envs" / "constraints.txt").read_text().splitlines()}
    listed = yaml.safe_load((ROOT / "envs" / "cytoshift.yaml").read_text())["dependencies"][-1]["pip"]
    assert len(listed) > 10
    assert set(listed) <= pinned
