import shutil

import pytest
import toy

from sctg.core import InputError
from sctg.core.schema.schema import built_in_schemas
from sctg.core.store import backbone_of, read_about, weights_digest
from sctg.core.store.weights import load_tensors, save_tensors


def rewrite(path, **header):
    about = {key: value for key, value in (read_about(path) | header).items() if value is not None}
    save_tensors(path, load_tensors(path), about)


@pytest.fixture
def judged(make, own_schema):
    def accuracy():
        pipeline = make(schema=str(own_schema), metrics=["label-accuracy"])
        return pipeline.summary(pipeline.evaluate(toy.corpus(2)))["label-accuracy"]

    return accuracy


def test_a_header_names_a_folder_only_with_the_users_consent(world, own_schema, judged, tmp_path, monkeypatch):
    expected, folder = judged(), shutil.copytree(world.root / "bert", tmp_path / "models" / "bert")
    rewrite(own_schema / "judge.safetensors", backbone=str(folder), backbone_digest=None)  # as 0.2.0 wrote it
    for trusted in "", str(tmp_path / "mod"):
        monkeypatch.setenv("SCTG_TRUSTED_MODELS", trusted)
        with pytest.raises(InputError, match="SCTG_TRUSTED_MODELS"):
            judged()
    for trusted in folder, folder.parent:
        monkeypatch.setenv("SCTG_TRUSTED_MODELS", str(trusted))
        assert judged() == expected


@pytest.mark.parametrize("backbone", ["~/bert", "../bert", "./bert", "{trusted}/../bert", 3, None])
def test_other_ways_out_of_the_schema_are_refused(own_schema, tmp_path, monkeypatch, backbone):
    monkeypatch.setenv("SCTG_TRUSTED_MODELS", str(tmp_path))
    rewrite(
        own_schema / "judge.safetensors",
        backbone=backbone.format(trusted=tmp_path) if isinstance(backbone, str) else backbone,
    )
    with pytest.raises(InputError, match=r"judge\.safetensors: .*header"):
        backbone_of(own_schema / "judge.safetensors")


def test_a_head_refuses_a_backbone_whose_weights_changed(world, own_schema, judged, tmp_path, monkeypatch):
    folder = shutil.copytree(world.root / "bert", tmp_path / "bert")
    monkeypatch.setenv("SCTG_TRUSTED_MODELS", str(folder))
    rewrite(own_schema / "judge.safetensors", backbone=str(folder))
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\2\3\4")
    with pytest.raises(InputError, match="trained on other weights"):
        judged()


@pytest.mark.parametrize("schema", ["van-dijk", "abstract", "answer"])
def test_the_shipped_judges_are_tied_to_their_backbone(schema):
    about = read_about(built_in_schemas()[schema] / "judge.safetensors")
    assert about["backbone_digest"] == weights_digest(about["backbone"])


@pytest.mark.parametrize(("tested", "said"), [(False, "unvalidated"), (True, "test F1")])
def test_a_judge_without_human_labels_is_unvalidated_until_tested(own_schema, make, tested, said):
    path = own_schema / "judge.safetensors"
    figures = read_about(path)["figures"]
    rewrite(path, human_labels=False, figures=figures | ({"test": figures["validation"]} if tested else {}))
    (note,) = make(schema=str(own_schema), metrics=["label-accuracy"]).notes
    assert (said in note, "F1" in note) == (True, tested)
