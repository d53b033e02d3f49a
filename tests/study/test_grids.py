"""Each value in a grid must make a difference."""

import pytest
from studies import no_figures, run, write_study  # noqa: F401

from sctg.core import InputError, Registry
from sctg.study import Study

AWARENESS = {"structure.awareness": ["local", "full"]}
DISCOUNT = {"structure.discount": [0.2, 0.8]}


@pytest.mark.parametrize(
    ("pipeline", "grid"),
    [
        ({"generator": "dpc", "structure": {"awareness": "local"}}, DISCOUNT),
        ({"generator": "dpc", "structure": {"awareness": "local"}}, {"structure.window": [1, 2]}),
        ({"generator": "dpc", "structure": {"discount": 0}}, AWARENESS),
        ({"generator": "outside", "structure": {"awareness": "local"}}, DISCOUNT),
        ({"generator": "naive"}, AWARENESS),
        ({"generator": "naive", "editor": "mice"}, AWARENESS),
        ({"generator": {"use": "best-of", "generator": "naive"}}, AWARENESS),
        ({"generator": "prompt", "structure": {"awareness": "full"}}, DISCOUNT),
        ({"generator": "naive"}, {"discriminator.variant": ["", "sentence"]}),
        ({"generator": "reference"}, {"model.precision": ["fp32", "auto"]}),
        ({"generator": "dpc"}, {"generator.strength": [1, 1.0]}),
    ],
)
def test_a_grid_whose_points_cannot_differ_is_refused(world, tmp_path, pipeline, grid):
    spec = write_study(tmp_path, world, {"a": pipeline | {"grid": grid}})
    with pytest.raises(InputError, match=f"pipelines.a.grid.{next(iter(grid))}: values 1 and 2 would give identical"):
        Study(spec, Registry([tmp_path / "outside.py"]))


@pytest.mark.parametrize(
    ("generator", "grid"),
    [
        ("dpc", DISCOUNT),
        ("prompt", AWARENESS),
        ("outside", AWARENESS),
        ({"use": "best-of", "generator": "dpc"}, AWARENESS),
    ],
)
def test_a_grid_that_takes_effect_is_kept_whole(world, tmp_path, generator, grid):
    spec = write_study(
        tmp_path, world, {"a": {"generator": generator, "structure": {"awareness": "past"}, "grid": grid}}
    )
    assert len(Study(spec, Registry([tmp_path / "outside.py"])).pipelines) == 2


@pytest.mark.usefixtures("no_figures")
def test_identical_points_of_a_useful_grid_run_once_and_identical_text_is_reported(world, tmp_path):
    pipelines = {
        "a": {"generator": "dpc", "grid": AWARENESS | DISCOUNT},
        "greedy": {"generator": {"use": "naive", "sample_from": 1}, "grid": {"generator.temperature": [0.5, 1]}},
    }
    baseline = "a (awareness=local, discount=0.8)"
    results = run(write_study(tmp_path, world, pipelines, limit=1, baseline=baseline), tmp_path / "run")
    assert [item["name"] for item in results["pipelines"] if "local" in item["name"]] == [baseline]
    assert f"“a (awareness=local, discount=0.2)” was not run, since it is the same as “{baseline}”." in results["notes"]
    assert "“greedy (temperature=1)” has exactly the same sentences as “greedy (temperature=0.5)”." in results["notes"]
