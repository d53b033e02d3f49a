"""Whole eight-sentence documents, with prefill, sentence ends and retries. Only the tokens that are kept count."""

import subprocess
import sys
import time

import psutil
import pytest
import torch

from sctg.core import DecodeState
from sctg.core.models import load_model, load_tokenizer
from sctg.plugins.layouts.plain import PlainText

GPT2 = "openai-community/gpt2"
DOCUMENT_TOKENS = 200
FULL = {"structure": {"awareness": "full"}}
PIPELINES = {
    "naive": {"generator": "naive"},
    "dpc": {"generator": {"use": "dpc", "top_k": 200}, **FULL},
    "hsc": {"generator": "hsc"},
    "naive + mice": {"generator": "naive", "editor": "mice"},
    "recommended": {},
}


@pytest.mark.parametrize("batch", [1, 16])
@pytest.mark.parametrize("name", PIPELINES)
def test_sctg(per_token, make, prompts, name, batch):
    pipeline = make(PIPELINES[name])
    pipeline.generate("Warm-up", pipeline.schema.steerable[:2])
    chosen = prompts[: 3 if batch == 1 else batch]

    def run():
        documents = pipeline.generate_all(chosen, batch_size=batch)
        return sum(
            len(PlainText(pipeline.context.lm).sentence_tokens(text, 1)) for item in documents for text in item.texts
        )

    per_token(batch, name, run, rounds=2 if name in ("naive", "dpc") else 1)


@pytest.mark.parametrize("batch", [1, 16])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_uncontrolled_generate(per_token, prompts, precision, batch):
    model = load_model("AutoModelForCausalLM", GPT2).to(torch.float32 if precision == "fp32" else torch.bfloat16)
    tokenizer = load_tokenizer(GPT2)
    tokenizer.pad_token = tokenizer.eos_token
    texts = [prompt.headline + "\n\n" for prompt in prompts[:batch]]
    inputs = tokenizer(texts, padding=True, padding_side="left", return_tensors="pt")

    def run(length=DOCUMENT_TOKENS if precision == "fp32" else 24):  # bf16 crawls on processors that lack it
        model.generate(**inputs, do_sample=True, top_k=20, min_new_tokens=length, max_new_tokens=length)
        return batch * length

    run(4)
    per_token(batch, f"generate, {precision}", run, rounds=3 if (batch, precision) == (1, "fp32") else 1)


def test_reading_the_weights_once(per_token):
    """The limit that memory bandwidth sets at batch 1: a byte per weight per token. A gigabyte passes every cache."""
    weights, block = load_model("AutoModelForCausalLM", GPT2).num_parameters(), torch.ones(250_000_000)

    def run():
        block.sum()
        return block.nbytes / weights

    per_token(1, "reading int8 weights", run, rounds=5)


def test_the_first_sentence(benchmark):
    """From the start of the README's command, with the models cached."""
    command = [sys.executable, "-m", "sctg.cli", "generate", "Port closes after crane collapse", "--plan", "Main Event"]

    def run():
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            assert any(line.startswith("[") for line in process.stdout)
            process.kill()

    benchmark.pedantic(run, rounds=3, warmup_rounds=1)


def test_dpc_that_re_encodes_each_candidate(per_token):
    """The plain reading of the paper: a pass over 100 tokens of context per candidate. Scaled up from 10 of 200."""
    model, candidates = load_model("AutoModel", GPT2), torch.randint(50_000, [10, 101])

    def run():
        model(candidates, use_cache=False)
        return len(candidates) / 200

    per_token(1, "dpc, re-encoding", run, rounds=2)


@pytest.mark.parametrize("name", ["dpc", "hsc"])
def test_a_long_plan(benchmark, make, monkeypatch, name):
    """Time per token and resident memory, early in a plan of 80 labels and at its end."""
    pipeline = make(PIPELINES[name])
    pipeline.generate("Warm-up", pipeline.schema.steerable[:1])
    steps, step = [], DecodeState.step
    monkeypatch.setattr(DecodeState, "step", lambda state, tokens: steps.append(tokens) or step(state, tokens))
    marks = [(time.perf_counter(), 0, 0, 0)]

    def run():
        for sentence in pipeline.stream("Port closes after crane collapse", (pipeline.schema.steerable * 80)[:80]):
            tokens = marks[-1][1] + len(PlainText(pipeline.context.lm).sentence_tokens(sentence.text, 1))
            marks.append((time.perf_counter(), tokens, len(steps), psutil.Process().memory_info().rss / 1e6))

    benchmark.pedantic(run)
    for first, last in (0, 16), (24, 40), (56, 80):
        seconds, kept, written, _ = (end - start for start, end in zip(marks[first], marks[last], strict=True))
        benchmark.extra_info[f"ms per kept token, {first + 1} to {last}"] = 1000 * seconds / kept
        benchmark.extra_info[f"ms per written token, {first + 1} to {last}"] = 1000 * seconds / written
        benchmark.extra_info[f"MB at {last}"] = marks[last][-1]


@pytest.mark.parametrize("steps", [10, 40])
def test_hsc_with_more_steps(per_token, make, prompts, steps):
    pipeline = make({"generator": {"use": "hsc", "steps": steps}})
    make(PIPELINES["hsc"]).generate("Warm-up", pipeline.schema.steerable[:1])

    def run():
        document = pipeline.generate(prompts[0].headline, prompts[0].labels[:2])
        return sum(len(PlainText(pipeline.context.lm).sentence_tokens(text, 1)) for text in document.texts)

    per_token(1, f"hsc, {steps} steps", run)
