"""The plugins in examples/plugins."""

from pathlib import Path

import pytest
import toy

from sctg.core import Registry, check_plugin

REGISTRY = Registry(sorted((Path(__file__).parents[2] / "examples" / "plugins").glob("*.py")))


@pytest.fixture
def options(world):
    experts = {"expert": str(world.root / "gpt2"), "anti_expert": str(world.root / "llama")}
    return {"guidance": {"scale": 3.0}, "dexperts": experts}


@pytest.mark.parametrize(("name", "idle"), [("guidance", {"scale": 1}), ("dexperts", {"alpha": 0})])
def test_an_example_keeps_the_contract_steers_and_is_naive_when_turned_off(world, make, options, name, idle):
    def texts(generator):
        return make(REGISTRY, generator=generator).generate("Oslo bank weighs plan", toy.PLAN).texts

    assert check_plugin(name, options=options[name], spec=world.spec, registry=REGISTRY)
    chosen = {"use": name, **options[name]}
    assert texts(chosen | idle) == texts("naive") != texts(chosen)


def test_guidance_works_under_a_chat_layout(make_chat):
    def texts(scale):
        generator = {"use": "guidance", "scale": scale, "max_tokens": 6, "retries": 0}
        return make_chat(registry=REGISTRY, generator=generator).generate("Oslo", ["Past", "Future"]).texts

    assert texts(1) != texts(3)
