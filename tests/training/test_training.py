import json
import shutil

import pytest
import torch
import toy
from attrs import evolve

from sctg.core import InputError, Pipeline, fit, write_documents
from sctg.core.models import LanguageModel, attach_adapter, save_adapter
from sctg.core.store import read_about
from sctg.core.tagging import Encoded
from sctg.core.training import fitting


def test_an_interrupted_fit_resumes_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)

    def run(identity, stop_at=None):
        torch.manual_seed(0)
        layer, steps = torch.nn.Linear(3, 1), []

        def loss_at(step):
            if step == stop_at:
                raise KeyboardInterrupt
            steps.append(step)
            return layer(torch.randn(4, 3)).square().mean()

        fit(layer, loss_at, name="test", identity=identity, steps=8, learning_rate=0.1)
        return layer.weight, steps

    with pytest.raises(KeyboardInterrupt):
        run("broken", stop_at=5)
    (resumed, steps), (whole, _) = run("broken"), run("whole")
    assert steps == [5, 6, 7]
    assert torch.equal(resumed, whole)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_our_merge_equals_pefts_adapter(world, tmp_path, name):
    lm, ids = LanguageModel(str(world.root / name)), torch.arange(260, 270)[None]
    plain = lm.module(ids).logits
    attach_adapter(lm.module, 2)
    for parameter in filter(lambda parameter: parameter.requires_grad, lm.module.parameters()):
        parameter.data = (torch.randn_like(parameter) * 0.1).half().float()
    save_adapter(lm.module, tmp_path / "a.safetensors", {})
    merged = LanguageModel(str(world.root / name), tmp_path / "a.safetensors").module(ids).logits
    torch.testing.assert_close(merged, lm.module(ids).logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(merged, plain, atol=1e-2)
    assert torch.equal(LanguageModel(str(world.root / name)).module(ids).logits, plain)


def test_an_adapter_brings_its_discriminator_and_keeps_the_plain_one(cli, world, own_schema, make):
    arguments = [
        "train",
        "lm",
        "--schema",
        own_schema,
        "--model",
        world.root / "gpt2",
        "--train",
        world.root / "validation.jsonl",
        "--documents",
        4,
    ]
    assert cli(*arguments).status == 0
    for adapter in None, False:
        document = make(schema=str(own_schema), model={"adapter": adapter}).generate("Oslo", ["Past"])
        assert document.extra["spec"]["model"]["adapter"] is (adapter is None)
    refused = cli(*arguments)
    assert (refused.status, "--overwrite" in refused.err) == (2, True)
    assert cli(*arguments, "--overwrite", "--seed", 1, "--no-discriminator").status == 0
    with pytest.raises(InputError, match="trained on another adapter"):
        make(schema=str(own_schema)).generate("Oslo", ["Past"])


def test_ablations_and_another_model_family(cli, world, own_schema, make, tmp_path):
    llama = str(world.root / "llama")
    done = cli(
        "train",
        "discriminator",
        "--schema",
        own_schema,
        "--out",
        tmp_path / "copy",
        "--model",
        llama,
        "--train",
        world.root / "train.jsonl",
        "--validation",
        world.root / "validation.jsonl",
        "--variant",
        "small",
        "--no-prefixes",
        "--window",
        1,
        "--label-window",
        2,
        "--epochs",
        1,
        "--width",
        8,
    )
    assert "| +1 |" in done.out
    assert "| Future |" in done.out
    assert len(list((own_schema / "models").iterdir())) == 1
    spec = {
        "schema": str(tmp_path / "copy"),
        "model": {"name": llama},
        "discriminator": {"use": "sequential", "variant": "small"},
    }
    with pytest.raises(InputError, match="heads for only 1"):
        make(**spec, structure={"awareness": "past"}).generate("Oslo", ["Past"])
    for generator in "dpc", "hsc":
        pipeline = make(**spec, structure={"window": 1}, generator={"use": generator, "max_tokens": 4, "retries": 0})
        assert len(pipeline.generate("Oslo", ["Past", "Future"]).sentences) == 2


def test_a_built_in_schema_is_never_trained_in_place(cli, world):
    done = cli("train", "judge", "--schema", "van-dijk", "--train", world.root / "train.jsonl")
    assert (done.status, "--out" in done.err) == (2, True)


def test_schema_new_from_a_spreadsheet(cli, world, tmp_path):
    rows = [
        f"{item.id};{label.upper() if number % 3 else label};{text}"
        for number, item in enumerate(toy.corpus(20))
        for label, text in zip(item.labels, item.texts, strict=True)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["ID;Label;Sentence", *rows]))
    (tmp_path / "labels.csv").write_text(
        "label,description,steerable\nPast,Long\xa0before.,\nOpinion,,yes\nFuture,,\nNote,,no\n", encoding="utf-8"
    )
    write_documents(tmp_path / "leak.jsonl", toy.corpus(2))
    small = {"epochs": 1, "width": 8}
    arguments = [
        "schema",
        "new",
        "mine",
        "--train",
        tmp_path / "a.csv",
        "--labels",
        tmp_path / "labels.csv",
        "--test",
        tmp_path / "leak.jsonl",
        "--out",
        tmp_path / "mine",
        "--model",
        world.root / "gpt2",
        "--judge",
        json.dumps(small | {"backbone": str(world.root / "bert"), "layers": [1]}),
        "--discriminator",
        json.dumps(small),
    ]
    done = cli(*arguments)
    assert done.status == 0
    assert "'Note' has only" in done.err
    assert "test documents repeat training text" in done.err
    assert "| Past | yes | Long before. |" in (tmp_path / "mine" / "README.md").read_text()
    assert "validation" in read_about(tmp_path / "mine" / "judge.safetensors")["figures"]
    moved = shutil.move(tmp_path / "mine", tmp_path / "moved")
    pipeline = Pipeline({"model": world.spec["model"]}, schema=moved)
    document = pipeline.generate("", "past, future")
    assert (document.headline, len(document.sentences), document.extra["spec"]["model"]["primer"]) == ("", 2, "Mine")
    tagger, count = pipeline.spec.discriminator.tagger(pipeline.context), 3
    (read,) = tagger.reader.read([evolve(document, headline="Oslo bank weighs plan")])
    unread = Encoded(read.ids[count:], read.states[count:], read.lengths - torch.tensor([count, 0, 0]))
    torch.testing.assert_close(tagger(read), tagger(unread))  # it met no headline in training, so it ignores them
    with pytest.raises(InputError, match="sctg train prompt --schema"):
        Pipeline({"model": world.spec["model"], "generator": "prompt"}, schema=moved).generate("", "past")
    assert cli(*arguments[:-4], "--out", moved).status == 2


@pytest.mark.parametrize("damage", [lambda data: data[:-100], lambda data: data[:-4] + b"\x01\x02\x03\x04"])
def test_damaged_weights_are_named(own_schema, make, damage):
    path = own_schema / "judge.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"judge\.safetensors: .*checksum"):
        make(schema=str(own_schema), metrics=["label-accuracy"]).evaluate(toy.corpus(1))


def test_models_load_from_safetensors_only_and_run_no_code_of_their_own(world, tmp_path):
    folder = shutil.copytree(world.root / "gpt2", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    toy.save_json(folder / "config.json", config | {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    with pytest.raises(InputError, match="cannot be loaded"):
        LanguageModel(str(folder))
    toy.save_json(folder / "config.json", config)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        LanguageModel(str(folder))
    assert not (tmp_path / "ran").exists()


def test_a_model_of_the_wrong_kind_is_refused_rather_than_given_random_weights(world):
    with pytest.raises(InputError, match="wrong kind"):
        LanguageModel(str(world.root / "bert"))
