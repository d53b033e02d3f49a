"""Whole documents, with prompts, sentence ends and retries. Only the tokens that are kept count.

`-k gpt2` chooses the main cases on GPT-2, and `-k chat` those on the recommended chat model, which need 12 GB.
"""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from sctg.core import DecodeState
from sctg.core.api import CHAT_MODEL
from sctg.core.models import LanguageModel, load_model, load_tokenizer
from sctg.core.models.stored import count_weights
from sctg.plugins.layouts.plain import PlainText

from . import peers

GPT2 = "openai-community/gpt2"
MODELS = {"gpt2": GPT2, "chat": CHAT_MODEL}
DOCUMENT_TOKENS = 200
PIPELINES = {
    "naive": {"generator": "naive"},
    "dpc": {"generator": {"use": "dpc", "top_k": 200}, "structure": {"awareness": "full"}},
    "hsc": {"generator": "hsc"},
    "naive + mice": {"generator": "naive", "editor": "mice"},
    "best-of": {"model": {"name": GPT2}},
}
CHAT_PIPELINES = {"dpc": {"model": {"name": CHAT_MODEL}, "layout": "instruct", "generator": "dpc"}, "recommended": {}}


def writing(pipeline, prompts, batch):
    """A function that writes the documents, and returns how many tokens they have."""
    pipeline.generate("Warm-up", pipeline.schema.steerable[: 2 if pipeline.spec.editor else 1])

    def run():
        documents = pipeline.generate_all(prompts, batch_size=batch)
        return sum(len(pipeline.context.lm.encode(f" {text}")) for item in documents for text in item.texts)

    return run


@pytest.mark.parametrize("batch", [1, 16])
@pytest.mark.parametrize("name", PIPELINES)
def test_gpt2(per_token, make, prompts, name, batch):
    run = writing(make(PIPELINES[name]), prompts[: 3 if batch == 1 else batch], batch)
    per_token(GPT2, batch, name, run, rounds=2 if name in ("naive", "dpc") else 1)


@pytest.mark.parametrize("name, batch", [("dpc", 1), ("dpc", 16), ("recommended", 1), ("recommended", 16)])
def test_chat(per_token, make, prompts, name, batch):
    """One article of eight sentences, or sixteen of four."""
    pipeline = make(CHAT_PIPELINES[name])
    chosen = pipeline.prompts(prompts[:batch], max_sentences=8 if batch == 1 else 4)
    per_token(CHAT_MODEL, batch, name, writing(pipeline, chosen, batch))


@pytest.mark.parametrize(
    "model, batch, length", [("gpt2", 1, DOCUMENT_TOKENS), ("gpt2", 16, DOCUMENT_TOKENS), ("chat", 1, 100)]
)
def test_uncontrolled_generate(per_token, prompts, model, batch, length):
    run = peers.plain_generate(MODELS[model], [prompt.headline for prompt in prompts[:batch]])
    run(2)
    per_token(MODELS[model], batch, "generate, fp32", lambda: run(length), 3 if (model, batch) == ("gpt2", 1) else 1)


@pytest.mark.parametrize("batch", [1, 16])
def test_generate_in_bf16(per_token, prompts, batch):
    """Only 24 tokens, since bf16 crawls on processors that lack it."""
    run = peers.plain_generate(GPT2, [prompt.headline for prompt in prompts[:batch]], "bfloat16")
    run(2)
    per_token(GPT2, batch, "generate, bf16", lambda: run(24))


@pytest.mark.skipif(not shutil.which("ollama"), reason="needs the program ollama")
@pytest.mark.parametrize("batch, length", [(1, DOCUMENT_TOKENS), (16, DOCUMENT_TOKENS // 2)])
def test_chat_on_ollama(per_token, prompts, batch, length):
    """Each article is one short request, and as long as `test_chat`'s."""
    with peers.ollama_serving(CHAT_MODEL, batch) as answer, ThreadPoolExecutor(batch) as pool:
        answer("Warm-up", 2)
        headlines = [prompt.headline for prompt in prompts[:batch]]
        per_token(CHAT_MODEL, batch, "Ollama", lambda: sum(pool.map(answer, headlines, [length] * batch)))


@pytest.mark.parametrize("model", MODELS)
def test_reading_the_weights_once(per_token, model):
    """The limit that memory bandwidth sets at batch 1: a byte per weight per token. A gigabyte passes every cache."""
    weights, block = count_weights(LanguageModel(MODELS[model]).stored), torch.ones(250_000_000)

    def run():
        block.sum()
        return block.nbytes / weights

    per_token(MODELS[model], 1, "reading int8 weights", run, rounds=5)


def from_the_start(command, is_wanted):
    """Run a command. Returns its first wanted line, the seconds until then, and its peak resident memory in GB."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process, ThreadPoolExecutor(1) as pool:
        lines = pool.submit(lambda: [(line, time.perf_counter() - start) for line in process.stdout if is_wanted(line)])
        while not lines.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    return *lines.result()[0], peak / 1e9


def test_chat_from_the_command_line(benchmark, make, prompts):
    """The first sentence of `{}` and the whole article's peak memory, with the models cached. The peer loads the model
    in fp32 and writes as many tokens as that sentence has."""
    make({}).generate("Warm-up", prompts[0].labels[:1])
    headline, plan = prompts[0].headline, ",".join(prompts[0].labels)
    ours = [sys.executable, "-m", "sctg.cli", "generate", headline, "--plan", plan]
    line, seconds, memory = benchmark.pedantic(from_the_start, (ours, lambda line: line.startswith("[")))
    tokens = len(load_tokenizer(CHAT_MODEL).encode(line.partition("]")[2].strip()))
    _, theirs, their_memory = from_the_start([sys.executable, peers.__file__, CHAT_MODEL, headline, str(tokens)], bool)
    benchmark.extra_info |= {"first sentence, s": seconds, "generate's, s": theirs, "its tokens": tokens}
    benchmark.extra_info |= {"peak GB": memory, "generate's peak GB": their_memory}


def test_dpc_that_re_encodes_each_candidate(per_token):
    """The plain reading of the paper: a pass over 100 tokens of context per candidate. Scaled up from 10 of 200."""
    model, candidates = load_model("AutoModel", GPT2), torch.randint(50_000, [10, 101])

    def run():
        model(candidates, use_cache=False)
        return len(candidates) / 200

    per_token(GPT2, 1, "dpc, re-encoding", run, rounds=2)


@pytest.mark.parametrize("name", ["dpc", "hsc"])
def test_a_long_plan(benchmark, make, monkeypatch, name):
    """Time per token and resident memory, early in a plan of 80 labels and at its end."""
    pipeline = make(PIPELINES[name])
    pipeline.generate("Warm-up", pipeline.schema.steerable[:1])
    steps, step = [], DecodeState._step
    monkeypatch.setattr(DecodeState, "_step", lambda state, new: steps.append(None) or step(state, new))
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

    per_token(GPT2, 1, f"hsc, {steps} steps", run)
