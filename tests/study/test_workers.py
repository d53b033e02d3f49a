"""What a Dask worker makes of the study that it is handed. `test_study.py` runs a real cluster."""

from types import SimpleNamespace

import pytest
from studies import write_study

from sctg.core import InputError, Registry
from sctg.core.pipeline import provenance
from sctg.core.spec import sources
from sctg.study import Study
from sctg.study.cluster import _Kit


@pytest.fixture
def hand_over(world, tmp_path):
    """Packs a study here, and gives the function that unpacks its one pipeline on a worker."""

    def pack(pipeline, plugins=None):
        spec = write_study(tmp_path, world, {"a": pipeline}, ["sentence-length"])
        if plugins:
            (tmp_path / "outside.py").write_text(plugins)
        study = Study(spec, Registry([tmp_path / "outside.py"]))
        kit = _Kit(study.pipelines, study.registry)
        kit.setup(SimpleNamespace(local_directory=tmp_path))
        return lambda: kit.pipeline("a")

    yield pack
    provenance.library_versions.cache_clear()


@pytest.mark.parametrize(("theirs", "is_accepted"), [("2.13.0+cu130", True), ("2.13.0", True), ("2.14.0+cpu", False)])
def test_a_worker_may_have_another_build_of_the_same_torch(hand_over, monkeypatch, theirs, is_accepted):
    def install(build, real=sources.version):
        monkeypatch.setattr(sources, "version", lambda name: build if name == "torch" else real(name))
        provenance.library_versions.cache_clear()

    install("2.13.0+cpu")
    unpack = hand_over({"generator": "naive"})
    install(theirs)
    if is_accepted:
        assert unpack().spec.generator.use == "naive"
    else:
        with pytest.raises(InputError, match="differ from this machine's"):
            unpack()


@pytest.mark.parametrize(("has_int8", "used"), [(True, "int8"), (False, "fp32")])
def test_a_worker_takes_the_clients_precision_only_if_it_can(hand_over, monkeypatch, has_int8, used):
    def on_the_worker(_, wanted):
        if wanted == "int8" and not has_int8:
            raise InputError("this machine cannot run int8")
        return "fp32" if wanted == "auto" else wanted

    monkeypatch.setattr("sctg.core.models.precision.resolve_precision", lambda *_: "int8")
    unpack = hand_over({"generator": "naive", "model": {"precision": "auto"}})
    monkeypatch.setattr("sctg.core.models.precision.resolve_precision", on_the_worker)
    assert unpack().filled_spec["model"]["precision"] == used


def test_a_worker_gets_secrets_but_keeps_none_on_disk(hand_over, tmp_path):
    plugins = "from attrs import frozen\nfrom sctg.core import Secret, TokenGenerator\n"
    plugins += "@frozen\nclass Keyed(TokenGenerator):\n    key: Secret = Secret()\n"
    unpack = hand_over({"generator": {"use": "keyed", "key": "swordfish"}}, plugins)
    assert unpack().spec.generator.key.reveal() == "swordfish"
    holders = [file.name for file in tmp_path.rglob("*") if file.is_file() and b"swordfish" in file.read_bytes()]
    assert holders == ["study.json"]
