import re
import subprocess
import sys
from pathlib import Path

import pytest

from sctg.core import InputError, PluginError, Registry, check_plugin, new_plugin
from sctg.core.api.kinds import PLUGIN_KINDS
from sctg.core.spec.registry import Entry

HEADER = "import random, torch\nfrom attrs import frozen\nfrom sctg.core import *\n\n@frozen\n"
BUILT_IN = [
    (entry.kind, entry.name)
    for entry in Registry().entries
    if entry.origin.startswith("sctg ") and entry.kind in PLUGIN_KINDS
]


def local(tmp_path, source):
    (tmp_path / "mine.py").write_text(HEADER + source)
    return Registry([tmp_path / "mine.py"])


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_every_built_in_keeps_the_contract(world, kind, name):
    if name == "invented":
        pytest.importorskip("en_core_web_sm")
    bert = str(world.root / "bert")
    options = {
        "classifier": {"name": bert},
        "topicality": {"model": bert},
        **{name: {"model": str(world.root / "entailment")} for name in ("consistency", "faithfulness", "facts-used")},
        "perplexity": {"model": str(world.root / "llama")},
    }
    spec = world.spec
    if name in ("chat", "instruct"):
        spec = spec | {"model": {"name": str(world.root / "chat")}}
    assert len(check_plugin(name, kind=kind, options=options.get(name), spec=spec)) >= 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "(TokenGenerator):\n def rescore(self, step, candidates, logp): return logp + 9 * torch.rand_like(logp)",
            r"same seed.* In document 'check-0', the runs part at token \d+ of sentence \d",
        ),
        (
            "(TokenGenerator):\n def rescore(self, step, candidates, logp): return logp * (1 if len(logp) == 1 else -1)",
            "batched equals alone|NaN",
        ),
        ("(TokenGenerator):\n def next_logits(self, step): return step.logits.mul_(2)", "in place"),
        (
            "(TokenGenerator):\n def next_logits(self, step):\n  step.lm.embeddings[0, 0] += 1\n  return step.logits",
            "untouched",
        ),
        (
            "(Generator):\n def generate_sentence(self, batch): return [Sentence(batch.rows[0], 'A.')] * 2",
            "two sentences for one label",
        ),
        ("(Generator):\n def generate_sentence(self, batch): return []", "finished no sentence"),
        (
            "(Discriminator):\n def label_scores(self, documents, context): return [torch.full([len(d.texts), 4], torch.nan) for d in documents]",
            "not finite",
        ),
        (
            "(Discriminator):\n def label_scores(self, documents, context): return [torch.eye(4)[context.schema.codes(d.labels or ['*'] * len(d.texts))].log_softmax(-1) for d in documents]",
            "its own label",
        ),
        (
            "(Editor):\n def edit_sentence(self, sentences, context): return [s.text + '!' * len(sentences) for s in sentences]",
            "batched equals alone",
        ),
        (
            "(Editor):\n def edit_sentence(self, sentences, context):\n  sentences[0].row.sentences.append('A.')\n  return [s.text for s in sentences]",
            "changed earlier sentences",
        ),
        (
            "(Metric):\n def evaluate(self, documents, context): return [Measure.mean([random.random()] * len(d.texts)) for d in documents]",
            "same seed",
        ),
        (
            "(Metric):\n def evaluate(self, documents, context): return [Measure.mean([1]) for d in documents]",
            "one value per sentence",
        ),
    ],
)
def test_a_broken_plugin_is_caught(world, tmp_path, source, message):
    with pytest.raises(PluginError, match=rf"'broken'.*({message})"):
        check_plugin("broken", spec=world.spec, registry=local(tmp_path, "class Broken" + source))


@pytest.mark.parametrize("kind", PLUGIN_KINDS)
def test_a_new_plugin_works_as_written(cli, world, tmp_path, kind):
    assert cli("plugins", "new", kind, "my-idea", "--out", tmp_path / "new").status == 0
    module = tmp_path / "new" / "sctg_my_idea.py"
    assert cli("--plugin", module, "plugins", "check", "my-idea", "--spec", world.spec_file).status == 0
    assert f"{kind} my-idea  ({module})" in cli("--plugin", module, "plugins", "list").out
    assert cli("plugins", "new", kind, "my-idea", "--out", tmp_path / "new").status == 2


def test_a_new_plugin_installs_and_passes_its_own_test(tmp_path, monkeypatch):
    new_plugin("metric", "quotes", tmp_path / "new")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", tmp_path / "new"], check=True
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path / "new", capture_output=True, text=True)
    assert "1 passed" in done.stdout


def test_a_plugin_that_cannot_load_fails_only_the_specs_that_name_it(make):
    registry = Registry()
    registry.entries.append(Entry("generator", "wreck", "wreck 1.0", lambda: 1 / 0))
    assert make(registry).generate("Oslo", ["Past"]).sentences
    with pytest.raises(InputError, match=r"'wreck' from wreck 1\.0 fails to load: ZeroDivisionError"):
        make(registry, generator="wreck")


def test_a_name_clash_names_both_owners(make, tmp_path):
    with pytest.raises(InputError, match=r"'naive' is claimed by sctg \S+ and .*mine\.py"):
        make(local(tmp_path, "class Naive(TokenGenerator): pass"), generator="naive")


@pytest.mark.parametrize(
    ("body", "message"), [("def edit_sentence(self, texts): pass", "texts"), ("pass", "has no edit_sentence")]
)
def test_a_wrong_signature_surfaces_at_registration(make, tmp_path, body, message):
    with pytest.raises(InputError, match=f"(?s)typo.*{message}"):
        make(local(tmp_path, f"class Typo(Editor):\n {body}"), editor="typo").generate("Oslo", ["Past"])


def test_a_plugin_answers_only_its_own_slots_hook(make, tmp_path):
    source = "class Greedy(Editor):\n def edit_sentence(self, sentences, context): return [s.text for s in sentences]\n def score_codes(self, step): 1 / 0"
    assert (
        make(local(tmp_path, source), editor="greedy").generate("Oslo", toy_plan := ["Past", "Future"]).sentences
        == make().generate("Oslo", toy_plan).sentences
    )


def test_plugins_import_only_cores_public_names():
    for path in (Path(__file__).parents[2] / "plugins").rglob("*.py"):
        assert not re.search(r"sctg\.core\.\w+\.", path.read_text(encoding="utf-8")), path
