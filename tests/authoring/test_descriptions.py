"""`sctg schema new` from descriptions. The tiny chat model writes nonsense, so most tests stand in for its replies."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
import toy
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import InputError, Pipeline, new_schema, read_documents, write_documents
from sctg.core.authoring import invention
from sctg.core.store import read_about

LABELS = """label,description,steerable,example
Past,What happened before.,,"The bank closed the harbour long ago.
The union opened a school last year."
Opinion,What people think | say.,,
Future,What may come.,,
Note,Captions.,no,
"""


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "labels.csv").write_text(LABELS)
    return tmp_path / "labels.csv"


@pytest.fixture
def options(world, labels):
    """Tiny models throughout."""
    encoder, small = str(world.root / "bert"), {"width": 16, "epochs": 8, "learning_rate": 0.01, "dropout": 0.1}
    return {
        "labels": labels,
        "writer": str(world.root / "chat"),
        "model": str(world.root / "gpt2"),
        "judge": {"backbone": encoder, "layers": [1], **small},
        "discriminator": small,
        "labeller": {"backbone": encoder, "layer": 1},
    }


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """The writer answers in toy sentences, captioned as real models often do. Lists each batch that it was asked for."""
    batches = []

    def write(pipeline, prompts, seed):
        batches.append(prompts)
        stream = random.Random(prompts[0].id)

        def sentence(label):
            words = {"who": stream.choice(toy.WHO), "what": stream.choice(toy.WHAT), "where": stream.choice(toy.WHERE)}
            return f'"{label}: {stream.choice(toy.FORMS[label]).format(**words)}"'

        return [evolve(prompt, sentences=map(sentence, prompt.labels)) for prompt in prompts]

    monkeypatch.setenv("SCTG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Pipeline, "write", write)
    monkeypatch.setattr(invention, "ask", lambda _, questions, *more, **options: ["Title: Oslo"] * len(questions))
    return batches


def judge_note(world, schema):
    (note,) = Pipeline({"model": world.spec["model"], "metrics": ["label-accuracy"]}, schema=schema.folder).notes
    return note


def test_no_training_makes_a_schema_that_writes_by_instructions(cli, world, labels, tmp_path):
    done = cli("schema", "new", "toy", "--labels", labels, "--out", tmp_path / "s", "--no-training", "--genre", "note")
    assert (done.status, r"What people think \| say." in done.out, "Nothing is trained" in done.out) == (0, True, True)
    assert sorted(file.name for file in (tmp_path / "s").iterdir()) == ["README.md", "schema.json"]
    pipeline = Pipeline(
        {"model": {"name": str(world.root / "chat")}, "generator": {"max_tokens": 4, "retries": 0}},
        schema=tmp_path / "s",
    )
    assert (pipeline.spec.layout.use, pipeline.spec.generator.use, pipeline.schema.genre) == (
        "instruct",
        "naive",
        "note",
    )
    assert len(pipeline.schema.label("Past").examples) == 2
    assert pipeline.generate("Oslo", "Past, Future").labels == ("Past", "Future")


def test_a_real_chat_model_writes_the_corpus_to_the_plans(world, make_chat):
    writer = make_chat(generator={"use": "naive", "max_tokens": 4, "retries": 0})
    documents = invention.invent_corpus(writer, 2)
    assert [list(item.labels) for item in documents] == invention.varied_plans(writer.schema.steerable, 2, 0)
    assert {item.extra["made_by"] for item in documents} == {f"model-written: {world.root / 'chat'}"}


def test_descriptions_alone_give_a_labeller_a_marked_corpus_and_an_unvalidated_judge(world, options, asked, tmp_path):
    schema = new_schema("toy", out=tmp_path / "s", **options)
    corpus = read_documents(schema.file("corpus/written.jsonl"))
    assert len(corpus) == 32
    assert not any(":" in text or '"' in text for item in corpus for text in (item.headline, *item.texts))
    assert "unvalidated" in judge_note(world, schema)
    assert all(words in schema.file("README.md").read_text() for words in ("unvalidated", "32 model-written"))
    pipeline = Pipeline({"model": world.spec["model"]}, schema=schema.folder)
    assert pipeline.spec.generator.use == "best-of"
    assert [item.labels for item in pipeline.label(corpus[::2])] == [item.labels for item in corpus[::2]]


def test_labelled_documents_add_to_the_descriptions_and_nothing_is_written_twice(world, options, asked, tmp_path):
    write_documents(tmp_path / "few.jsonl", toy.corpus(20))
    test = world.root / "validation.jsonl"
    alone = new_schema("toy", out=tmp_path / "a", test=test, **options)
    options["labeller"] |= {"members": 1, "width": 16}
    both = new_schema("toy", tmp_path / "few.jsonl", tmp_path / "b", test=test, **options)
    assert len(asked) == 2
    before, after = (read_about(schema.file("labeller.safetensors")) for schema in (alone, both))
    assert (before["human_labels"], after["human_labels"]) == (False, True)
    assert after["figures"]["test"]["text alone"]["micro"] > before["figures"]["test"]["text alone"]["micro"]
    assert "test F1" in judge_note(world, alone)
    assert "unvalidated" not in alone.file("README.md").read_text()


def test_unlabelled_text_is_model_labelled_and_its_own_labels_are_not_seen(options, asked, tmp_path):
    texts = [evolve(item, labels=["Note"] * len(item.labels)) for item in toy.corpus(6, seed=5)]
    write_documents(tmp_path / "texts.jsonl", texts)
    write_documents(tmp_path / "test.jsonl", texts[:1])
    files = {"unlabelled": tmp_path / "texts.jsonl", "validation": tmp_path / "test.jsonl"}
    schema = new_schema("toy", out=tmp_path / "s", write=8, **files, **options)
    found = read_documents(schema.file("corpus/labelled.jsonl"))
    assert [item.sentences for item in found] == [item.sentences for item in texts[1:]]
    assert all(item.extra["made_by"].startswith("model-labelled") and "Note" not in item.labels for item in found)
    assert read_about(schema.file("judge.safetensors"))["human_labels"] is False
    with pytest.raises(InputError, match="marked model-labelled, so it cannot measure"):
        new_schema("toy", out=tmp_path / "t", test=schema.file("corpus/labelled.jsonl"), **options)


def test_an_interrupted_run_leaves_no_folder_and_resumes(options, asked, tmp_path, monkeypatch):
    write = Pipeline.write

    def dying(*arguments):
        if asked:
            raise KeyboardInterrupt
        return write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Pipeline, "write", dying)
        new_schema("toy", out=tmp_path / "s", **options)
    assert not (tmp_path / "s").exists()
    new_schema("toy", out=tmp_path / "s", **options)
    assert [batch[0].id for batch in asked] == ["written-1", "written-17"]


def test_an_annotation_export_is_read_as_it_comes(options, asked, tmp_path):
    export = Path(__file__).parents[1] / "data" / "samples" / "doccano-spans.jsonl"
    unknown = "unknown label .Context"
    with pytest.raises(InputError, match=unknown):
        new_schema("toy", export, tmp_path / "s", **options)
    rows = [
        {"name": name, "description": "A role.", "aliases": [alias]}
        for name, alias in [("Past", "Context"), ("Opinion", "Complaint"), ("Future", "Praise")]
    ]
    rows[2]["aliases"].append("Verdict")
    (tmp_path / "labels.json").write_text(json.dumps(rows))
    options["labeller"] |= {"members": 1, "width": 16}
    schema = new_schema("toy", export, tmp_path / "s", **options | {"labels": tmp_path / "labels.json", "write": 4})
    assert schema.data.counts.transitions[0][1] == 2  # once in the export, and once in the labels' order


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--no-training", "--write", 4], "--write has no effect with --no-training"),
        (["--no-training", "--unlabelled", "x.jsonl"], "--unlabelled has no effect"),
        (["--write", 0], "nothing to learn from"),
        (["--write", -1], "from 0 to"),
        (["--server", "ollama"], "--server needs --writer"),
        (["--labeller", '{"layers": 2}'], "layers"),
        (["--writer", "openai-community/gpt2"], "needs a chat template"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_writing(cli, labels, asked, tmp_path, arguments, message):
    done = cli("schema", "new", "toy", "--labels", labels, "--out", tmp_path / "s", *arguments)
    assert (done.status, message in done.err, asked, (tmp_path / "s").exists()) == (2, True, [], False)


def test_a_label_with_no_description_is_named(tmp_path):
    (tmp_path / "labels.csv").write_text("label,description\nPast,Before.\nFuture,\n")
    with pytest.raises(InputError, match=r"labels\.csv: the label 'Future' has no description"):
        new_schema("toy", out=tmp_path / "s", labels=tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ('The part "Method" of the abstract: "We sort them."', "We sort them."),
        ('"Method: We sort them."', "We sort them."),
        ('"It works," she said, "at last."', '"It works," she said, "at last."'),
        ('She said "no."', 'She said "no."'),
        ("Our method has two steps: sort and merge.", "Our method has two steps: sort and merge."),
    ],
)
def test_captions_are_taken_off_replies_and_prose_is_left_alone(reply, text):
    assert invention.bare(reply, "Method") == text


@given(st.integers(2, 30), st.integers(1, 40), st.integers(0, 5))
def test_plans_use_the_labels_equally(labels, count, seed):
    plans = invention.varied_plans([f"L{number}" for number in range(labels)], count, seed)
    uses = Counter(label for plan in plans for label in plan).values()
    assert (len(plans), max(uses) - min(uses) <= 1) == (count, True)
