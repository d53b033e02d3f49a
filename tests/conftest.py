import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import toy
from hypothesis import settings

from sctg.cli.main import main
from sctg.core import Pipeline, new_schema, train, write_documents
from sctg.core.store.options import merge

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SCTG_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def world(tmp_path_factory, private_cache):
    """Tiny models, a toy corpus, and a schema made from them by the real commands."""
    root = tmp_path_factory.mktemp("world")
    toy.build_models(root)
    write_documents(root / "train.jsonl", toy.corpus(120))
    write_documents(root / "validation.jsonl", toy.corpus(12, seed=1))
    model = {"name": str(root / "gpt2")}
    small = {"width": 32, "epochs": 8, "learning_rate": 0.01, "dropout": 0.1}
    judge = {"backbone": str(root / "bert"), "layers": [1], **small}
    new_schema(
        "toy",
        root / "train.jsonl",
        root / "toy",
        validation=root / "validation.jsonl",
        unsteerable=["note"],
        model=model["name"],
        judge=judge,
        discriminator=small,
    )
    sentence = {"use": "discriminator", "variant": "sentence", "context": False, "layers": [0], **small}
    for trainer in (
        sentence,
        {"use": "prompt", "examples": 24},
        {"use": "infiller", "backbone": str(root / "t5"), "examples": 16},
    ):
        train(trainer, root / "toy", [root / "train.jsonl"], model=model)
    spec = {"schema": str(root / "toy"), "model": model | {"precision": "fp32"}}
    return SimpleNamespace(root=root, spec=spec, spec_file=toy.save_json(root / "spec.json", spec), models={})


@pytest.fixture
def make(world):
    """A pipeline on the toy schema."""
    return lambda registry=None, **spec: Pipeline(merge(world.spec, spec), models=world.models, registry=registry)


@pytest.fixture
def make_chat(world, make):
    """A pipeline on a tiny chat model that writes nonsense, with the toy GPT-2 as the discriminator's reader."""
    reader = {"use": "sequential", "reader": str(world.root / "gpt2")}
    chat = {"model": {"name": str(world.root / "chat")}, "discriminator": reader, "layout": "instruct"}
    return lambda **spec: make(**merge(chat, spec))


@pytest.fixture
def own_schema(world, tmp_path):
    """A copy of the toy schema that a test may change."""
    return shutil.copytree(world.root / "toy", tmp_path / "own")


@pytest.fixture(scope="session")
def real():
    """A pipeline on the shipped weights. Name a generator or a small model, or it runs the large default one."""
    models = {}
    return lambda **spec: Pipeline(spec, models=models)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run
