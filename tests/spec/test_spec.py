import json
from pathlib import Path

import jsonschema
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import Document, InputError, Pipeline, Registry, Schema
from sctg.core.api.structure import Structure
from sctg.study.json_schema import spec_schema

ROOT = Path(__file__).parents[2]
REGISTRY = Registry()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"generater": "dpc"}, "unknown key 'generater'. Did you mean 'generator'"),
        ({"generator": "dcp"}, "generator: unknown generator 'dcp'. Did you mean 'dpc'"),
        ({"generator": {"use": "dpc", "topk": 5}}, "generator: unknown key 'topk'. Did you mean 'top_k'"),
        ({"generator": {"use": "dpc", "top_k": 2.9}}, "generator.top_k: expected a whole number, not 2.9"),
        ({"generator": {"use": "dpc", "top_k": True}}, "generator.top_k: expected a whole number"),
        ({"generator": {"use": "dpc", "top_k": 0}}, "generator: 'top_k' must be at least 1"),
        (
            {"generator": {"use": "best-of", "generator": {"use": "dpc", "strength": "8"}}},
            "generator.generator.strength: expected a number",
        ),
        ({"generator": "os:system"}, "unknown generator"),
        ({"model": {"adapter": "false"}}, "model.adapter: expected true or false"),
        ({"model": "gpt2"}, "model: expected an object"),
        ({"metrics": "perplexity"}, "metrics: expected a list"),
        ({"metrics": ["perplexity", "perplexty"]}, r"metrics\[1\]: .*Did you mean 'perplexity'"),
        ({"structure": {"awareness": "ful"}}, "structure.awareness: .*Did you mean 'full'"),
        ({"discriminator": "classifier"}, "discriminator.name: this key is required"),
        ({"discriminator": {"use": "sequential", "variant": "../x"}}, "'variant' takes letters"),
        ({"schema": "vandijk"}, "Did you mean 'van-dijk'"),
    ],
)
def test_mistakes_name_their_place_and_the_nearest_choice(spec, message):
    with pytest.raises(InputError, match=message):
        Pipeline(spec, registry=REGISTRY)


def test_all_mistakes_come_at_once():
    with pytest.raises(InputError) as raised:
        Pipeline({"editor": "mouse", "structure": {"window": "3"}}, registry=REGISTRY)
    assert len(str(raised.value).splitlines()) == 2


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["dpc", "mice", "past", "", "\x00"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["use", "name", "top_k", "window", "generator"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(
    st.dictionaries(
        st.sampled_from(["schema", "layout", "model", "generator", "discriminator", "structure", "editor", "metrics"]),
        JSON,
        max_size=2,
    )
)
def test_any_spec_is_refused_clearly_or_survives_being_filled_in(spec):
    try:
        filled = Pipeline(spec, registry=REGISTRY).spec
    except InputError as error:
        assert str(error).startswith("spec: ")
    else:
        assert Pipeline(json.loads(json.dumps(filled.to_json())), registry=REGISTRY).spec == filled


def test_naming_a_generator_runs_it_alone(own_schema, world):
    data = json.loads((own_schema / "schema.json").read_text())
    toy.save_json(
        own_schema / "schema.json",
        data | {"pipeline": {"generator": "best-of", "editor": "mice"}, "defaults": {"dpc": {"strength": 3}}},
    )
    path = toy.save_json(own_schema.parent / "spec.json", {"schema": "own"})
    recommended = Pipeline(path).spec
    assert (recommended.generator.use, recommended.editor.use, recommended.generator.generator.strength) == (
        "best-of",
        "mice",
        3,
    )
    named = Pipeline({"generator": "dpc"}, schema=own_schema).spec
    assert (named.editor, named.generator.strength) == (None, 3)


def test_structure_weights():
    plan = ["A", "*", "C", "D"]
    assert Structure("local").offsets == Structure("full", discount=0).offsets == (0,)
    assert Structure("past", 3, 0.5).weights(plan, 2) == [0, 0.25, 0, 1]
    assert Structure("full", 2, 0.5).weights(plan, 2) == [0.25, 0, 1, 0.5, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer than this sctg reads"),
        ({"pipeline": {"model": {"name": "../elsewhere"}}}, "points outside"),
        ({"defaults": {"classifier": {"name": "/etc"}}}, "points outside"),
        ({"pipeline": {"model": {"name": "~/x"}}}, "points outside"),
        ({"pipeline": {"model": {"name": "x", "server": "theirs"}}}, "cannot choose a server"),
        ({"labels": [{"name": "A"}]}, "counts do not fit"),
    ],
)
def test_a_strangers_schema(own_schema, change, message):
    toy.save_json(own_schema / "schema.json", json.loads((own_schema / "schema.json").read_text()) | change)
    with pytest.raises(InputError, match=message):
        Schema.load(own_schema)


def test_a_schema_cannot_link_outside_itself(own_schema, make, world):
    (own_schema / "judge.safetensors").unlink()
    (own_schema / "judge.safetensors").symlink_to(world.root / "toy" / "judge.safetensors")
    with pytest.raises(InputError, match="points outside"):
        make(schema=str(own_schema), metrics=["label-accuracy"]).evaluate(toy.corpus(1))


def test_the_published_json_schema_is_current_and_fits_the_examples():
    published = json.loads((ROOT / "docs" / "spec.schema.json").read_text())
    built_in = Registry()
    built_in.entries = [entry for entry in built_in.entries if entry.origin.startswith("sctg ")]
    assert published == spec_schema(built_in)
    for example in [
        Pipeline().spec.to_json(),
        *(json.loads(path.read_text()) for path in (ROOT / "examples").glob("*.json")),
    ]:
        jsonschema.validate(json.loads(json.dumps(example)), published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"generator": {"use": "dpc", "topk": 1}}, published)


def test_model_folders_are_relative_to_the_spec(tmp_path):
    (tmp_path / "mine").mkdir()
    spec = {"model": {"name": "mine", "adapter": False}, "metrics": [{"use": "perplexity", "model": "mine"}]}
    found = Pipeline(toy.save_json(tmp_path / "spec.json", spec)).spec
    assert found.model.name == found.metrics[0].model == str(tmp_path / "mine")


@pytest.mark.parametrize(
    ("spec", "model", "layout", "generator"),
    [
        ({}, "SmolLM2-1.7B-Instruct", "instruct", "best-of"),
        ({"schema": "abstract"}, "SmolLM2-1.7B-Instruct", "instruct", "best-of"),
        ({"generator": "dpc"}, "gpt2", "plain", "dpc"),
        ({"model": {"name": "openai-community/gpt2"}}, "gpt2", "plain", "best-of"),
        ({"model": {"name": "CHAT"}}, "chat", "instruct", "best-of"),
        ({"model": {"name": "CHAT"}, "generator": "naive"}, "chat", "chat", "naive"),
        ({"model": {"name": "CHAT"}, "layout": "plain"}, "chat", "plain", "best-of"),
        ({"model": {"name": "big", "server": "ollama"}}, "big", "instruct", "best-of"),
    ],
    ids=str,
)
def test_what_a_spec_leaves_out_follows_from_what_it_names(world, spec, model, layout, generator):
    found = Pipeline(json.loads(json.dumps(spec).replace("CHAT", str(world.root / "chat"))), registry=REGISTRY).spec
    assert (Path(found.model.name).name, found.layout.use, found.generator.use) == (model, layout, generator)


def test_control_is_gentler_under_a_chat_layout(make, make_chat):
    assert make_chat(generator="dpc").spec.generator.strength < Pipeline({"generator": "dpc"}).spec.generator.strength


def test_a_schema_of_a_name_and_labels_writes_by_instruction(tmp_path):
    toy.save_json(tmp_path / "schema.json", {"name": "joke", "labels": [{"name": "Set-up"}, {"name": "Punch line"}]})
    pipeline = Pipeline(schema=tmp_path)
    assert (pipeline.spec.layout.use, pipeline.spec.generator.use) == ("instruct", "naive")
    assert pipeline.prompts([Document("Cats")])[0].labels[0] == "Set-up"


def test_a_schemas_model_is_never_a_folder_of_the_users(own_schema, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private" / "a" / "b").mkdir(parents=True)
    data = json.loads((own_schema / "schema.json").read_text())

    def with_model(name):
        pipeline = {"model": {"name": name}, "layout": "plain"}
        toy.save_json(own_schema / "schema.json", data | {"pipeline": pipeline})
        return Pipeline(schema=own_schema).spec.model.name

    assert with_model("private/a") == "private/a"  # a hub name
    with pytest.raises(InputError, match="only models on the hub"):
        with_model("private/a/b")


SECRET_PLUGIN = """
from attrs import frozen
from sctg.core import Generator, Secret, Sentence

@frozen
class Keyed(Generator):
    key: Secret

    def generate_sentence(self, batch):
        return [Sentence(row, f"The key has {len(self.key.reveal())} letters in it.") for row in batch.rows]

@frozen
class Wrapper(Generator):
    inner: Generator = "naive"

    def generate_sentence(self, batch):
        return self.inner.generate_sentence(batch)
"""


def test_a_secret_reaches_its_plugin_and_nothing_else(make, tmp_path):
    (tmp_path / "keyed.py").write_text(SECRET_PLUGIN)
    one, other = (
        make(Registry([tmp_path / "keyed.py"]), generator={"use": "keyed", "key": key}) for key in ("hunter2", "x")
    )
    document = one.generate("Oslo", ["Past"])
    assert document.texts == ["The key has 7 letters in it."]
    assert "hunter2" not in json.dumps(document.to_record()) + repr(one.spec)
    assert one.fingerprint == other.fingerprint
    assert one.spec.to_json(reveal=True)["generator"]["key"] == "hunter2"


def test_a_nested_generators_default_may_be_a_name(make, tmp_path):
    (tmp_path / "keyed.py").write_text(SECRET_PLUGIN)
    wrapped = make(Registry([tmp_path / "keyed.py"]), generator="wrapper")
    assert wrapped.generate("Oslo", ["Past"]).texts == make(generator="naive").generate("Oslo", ["Past"]).texts
