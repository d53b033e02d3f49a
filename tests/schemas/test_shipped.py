"""The shipped weights, on real GPT-2."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import toy

from sctg.core import Document, read_documents
from sctg.core.models.precision import KL_LIMIT, divergence
from sctg.core.schema.schema import built_in_schemas
from sctg.core.store.weights import load_tensors
from sctg.core.text import is_whole
from sctg.plugins.layouts.plain import PlainText

ROOT = Path(__file__).parents[2]
PROMPTS = read_documents(ROOT / "examples" / "prompts.jsonl")


SMALL_CHAT = {"model": {"name": "HuggingFaceTB/SmolLM2-135M-Instruct"}}


def test_the_readme_command_works_offline_on_a_small_model_and_prints_no_warnings(real, tmp_path):
    real(**SMALL_CHAT).generate("Warm-up", ["Main Event"])
    plan = "Main Event, Previous Event, Evaluation, Expectation"
    assert f'generate "Port closes after crane collapse" --plan "{plan}"' in (ROOT / "README.md").read_text()
    command = [sys.executable, "-m", "sctg.cli", "generate", "Port closes after crane collapse", "--plan", plan]
    command += ["--spec", toy.save_json(tmp_path / "spec.json", SMALL_CHAT)]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    labels, sentences = zip(*(line[1:].split("] ", 1) for line in done.stdout.splitlines()[2:]), strict=True)
    assert ", ".join(labels) == plan
    assert all(map(is_whole, sentences))
    assert done.stderr.strip().endswith("Machine-generated: the events, people and quotations are invented.")
    assert "Warning" not in done.stderr


@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_dpc_controls_real_text_with_the_shipped_weights(real, model):
    def accuracy(generator):
        pipeline = real(model={"name": model}, generator=generator, metrics=["label-accuracy"])
        return pipeline.summary(pipeline.generate_all(pipeline.prompts(PROMPTS[:8], max_sentences=5)))["label-accuracy"]

    assert accuracy("dpc") > accuracy("naive") + 0.1


@pytest.mark.parametrize(
    "spec",
    [
        {"generator": "hsc"},
        {"generator": "prompt"},
        {"generator": "dpc", "model": {"adapter": False}, "editor": "mice"},
        {"generator": "hsc", **SMALL_CHAT, "layout": "instruct"},
    ],
    ids=str,
)
def test_each_method_writes_whole_sentences(real, spec):
    assert all(map(is_whole, real(**spec).generate("Port closes", "Main Event, Expectation").sentences))


@pytest.mark.parametrize(
    ("schema", "headline", "labels", "sentences"),
    [
        ("abstract", "", ["Background", "Objective", "Method", "Result"], ["Parsing has long been a hard problem.", "The aim of this paper is to make it faster.", "We first split each sentence into chunks, and then train a network on the chunks.", "Experiments show that our method outperforms the baselines."]),
        ("answer", "Why is the sky blue?", ["Summary", "Miscellaneous"], ["It is blue because the air scatters blue light more than red light.", "I hope that helps, sorry for my bad English!"]),
    ],
)  # fmt: skip
def test_the_other_schemas_write_and_their_judges_know_plain_cases(real, schema, headline, labels, sentences):
    pipeline = real(schema=schema, generator="dpc", metrics=["label-accuracy"])
    assert all(map(is_whole, pipeline.generate(headline, labels).sentences))
    (judged,) = pipeline.evaluate([Document(headline, labels, sentences)])
    assert judged.extra["metrics"]["label-accuracy"]["verdicts"] == labels


def test_the_editor_edits_and_records_it(real):
    plain, edited = (real(generator="naive", editor=editor) for editor in (None, "mice"))
    prompts = plain.prompts(PROMPTS[:4], max_sentences=4)
    firsts = [
        (before, after.extra["edits"][0])
        for before, after in zip(
            plain.generate_all(prompts, batch_size=1), edited.generate_all(prompts, batch_size=1), strict=True
        )
        if after.extra["edits"]
    ]
    assert firsts
    assert all(edit["before"] == before.sentences[edit["index"]] != edit["after"] for before, edit in firsts)


def test_the_chosen_precision_is_faithful_on_text_that_it_was_not_chosen_on(real):
    context = real(generator="dpc").context
    tokens = PlainText(context.lm).window("Quarterly notes", [prompt.headline + "." for prompt in PROMPTS])
    assert divergence(context.lm, context.precision, tokens) < KL_LIMIT


def test_the_weights_are_fp16_and_within_their_budget():
    files = [file for folder in built_in_schemas().values() for file in folder.rglob("*.safetensors")]
    assert {str(tensor.dtype) for file in files for tensor in load_tensors(file).values()} == {"torch.float16"}
    assert sum(file.stat().st_size for file in files) < 40e6


def test_a_document_in_int8_is_the_same_alone_as_in_a_batch(real):
    pipeline = real(generator="dpc")
    prompts = pipeline.prompts(PROMPTS[:10], max_sentences=2)
    alone, together = (pipeline.generate_all(prompts, batch_size=size) for size in (1, 10))
    assert sum(one == other for one, other in zip(alone, together, strict=True)) >= 9
