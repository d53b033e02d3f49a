"""Every command and its Python call, on a small input and on ten times as much.

A command is a process of its own, so it pays for imports and loading. The calls share this process and its models.
Those that write use GPT-2; test_speed.py times the recommended model.
"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from sctg.core import (
    Document,
    Pipeline,
    Registry,
    Reviser,
    Schema,
    check_plugin,
    generate_file,
    new_plugin,
    new_schema,
    read_documents,
    train,
    write_documents,
)
from sctg.core.schema.card import card
from sctg.schemas.corpora import get_corpus
from sctg.study import Study, export_pages, import_ratings
from sctg.study.tasks import peak_memory

ROOT = Path(__file__).parents[1]
ORIGINALS = ROOT.parent / "shared" / "data" / "csabstruct" / "original"
SMALL = ROOT / "examples" / "small.json"
HEADLINE = "Port closes after crane collapse"
REVIEWS = read_documents(ROOT / "examples" / "reviews.csv")
TRAINERS = {
    "discriminator": {},
    "judge": {},
    "vocabulary": {},
    "lm": {"documents": 2},
    "prompt": {"examples": 2},
    "infiller": {"examples": 8},
}
"""The option that grows with the input, where the corpus alone does not set the work."""


def corpus(labels, count, seed):
    """Documents of four sentences. No two runs share one, so that no features are cached."""
    stream, texts = random.Random(seed), [text for review in REVIEWS for text in review.texts]
    return [
        Document(f"{HEADLINE} {seed}-{number}", stream.choices(labels, k=4), stream.sample(texts, 4), number)
        for number in range(count)
    ]


def rate():
    """Export a page, and save an answer to all of it."""
    export_pages("run", ["Bo"])
    (sheet,) = Path("run/ratings").iterdir()
    answers = {token: {"accuracy": [1] * 4, "flow": 3} for token in json.loads(sheet.read_text())["items"]}
    Path("saved.json").write_text(json.dumps({"format": 1, "sheet": sheet.stem, "answers": answers}))


def training(name):
    def options(given):
        return {key: value * given.scale for key, value in TRAINERS[name].items()}

    return (
        lambda given: (
            f"train {name} --schema van-dijk --train corpus.jsonl --out out"
            + "".join(f" --{key} {value}" for key, value in options(given).items())
        ),
        lambda given: train({"use": name, **options(given)}, "van-dijk", ["corpus.jsonl"], out="out"),
    )


GROWING = {
    "generate HEADLINE": (
        lambda given: f"generate Port --spec {SMALL} --plan {','.join(given.plan)}",
        lambda given: given.pipeline.generate("Port", given.plan),
    ),
    "generate --input": (
        f"generate --input corpus.jsonl --output out.jsonl --max-sentences 1 --spec {SMALL}",
        lambda given: generate_file(given.pipeline, read_documents("corpus.jsonl"), "out.jsonl", max_sentences=1),
    ),
    "label": ("label --input corpus.jsonl", lambda given: given.pipeline.label(read_documents("corpus.jsonl"))),
    "revise --plan": (
        "revise --input corpus.jsonl --plan Main-Event,Evaluation,Expectation --output out.jsonl",
        lambda given: [
            Reviser(given.pipeline).rearrange(item, "Main Event, Evaluation, Expectation")
            for item in read_documents("corpus.jsonl")
        ],
    ),
    "evaluate": (
        "evaluate --input corpus.jsonl",
        lambda given: given.pipeline.evaluate(read_documents("corpus.jsonl")),
    ),
    "compare": ("compare study.json --out out", lambda given: Study("study.json").run("out")),
    "rate export": ("rate export run --rater Ana", lambda given: export_pages("run", ["Ana"])),
    "rate import": ("rate import run saved.json", lambda given: import_ratings("run", ["saved.json"])),
    "schema new": (
        "schema new made --train corpus.jsonl --out out",
        lambda given: new_schema("made", "corpus.jsonl", "out"),
    ),
    **{f"train {name}": training(name) for name in TRAINERS},
}
FIXED = {
    "schema list": ("schema list", lambda given: Schema.load()),
    "schema show": ("schema show van-dijk", lambda given: card(Schema.load())),
    "plugins list": ("plugins list", lambda given: [entry.load() for entry in Registry().entries]),
    "plugins new": ("plugins new generator mine --out out", lambda given: new_plugin("generator", "mine", "out")),
    "plugins check": ("plugins check dpc", lambda given: check_plugin("dpc")),
    "data get": (
        f"data get csabstruct --from {ORIGINALS} --out out",
        lambda given: get_corpus("csabstruct", "out", ORIGINALS),
    ),
}


@pytest.fixture(scope="module")
def pipeline():
    warm = Pipeline(SMALL)
    warm.evaluate([warm.generate("Warm-up", warm.schema.steerable[:1])])
    return warm


@pytest.fixture
def given(pipeline, tmp_path, monkeypatch, name, scale):
    """A folder with 2 or 20 documents and a study of them, and a plan of 1 or 10 labels."""
    if name == "data get" and not ORIGINALS.is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    monkeypatch.chdir(tmp_path)
    labels = pipeline.schema.steerable[-2:] if name == "schema new" else pipeline.schema.steerable
    documents = corpus(labels, 2 * scale, time.time_ns() % 10**6)
    write_documents("corpus.jsonl", documents)
    study = {"prompts": "corpus.jsonl", "base": {"metrics": ["label-accuracy"]}}
    pipelines = {"naive": {"generator": "naive"}, "dpc": {"generator": "dpc"}}
    Path("study.json").write_text(json.dumps(study | {"max_sentences": 1, "pipelines": pipelines}))
    if name.startswith("rate"):
        Path("rated.json").write_text(json.dumps(study | {"pipelines": {"human": {"generator": "reference"}}}))
        Study("rated.json").run("run")
        rate()
    plan = [label.replace(" ", "-") for label in (labels * 2)[:scale]]
    return SimpleNamespace(pipeline=pipeline, scale=scale, plan=plan)


CASES = [(name, scale) for name in GROWING for scale in (1, 10)] + [(name, 1) for name in FIXED]


@pytest.mark.parametrize(("name", "scale"), CASES)
def test_command(benchmark, given, name):
    line, _ = (GROWING | FIXED)[name]
    command = [sys.executable, "-m", "sctg.cli", *(line(given) if callable(line) else line).split()]

    def run():
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        with peak_memory(process) as peak:
            assert process.wait() == 0
        benchmark.extra_info["peak MB"] = peak[0] / 1e6

    benchmark.pedantic(run)


@pytest.mark.parametrize(("name", "scale"), CASES)
def test_call(benchmark, given, name):
    process = psutil.Process()
    before = process.memory_info().rss
    with peak_memory(process) as peak:
        benchmark.pedantic((GROWING | FIXED)[name][1], [given])
    benchmark.extra_info["MB added"] = (peak[0] - before) / 1e6
