"""Each metric against a value worked out by hand."""

import math
import shutil

import pytest
import torch
import toy
import transformers
from attrs import evolve

from sctg.core import Document, InputError
from sctg.core.schema.counts import LabelCounts
from sctg.plugins.layouts.plain import PlainText
from sctg.plugins.metrics.topicality import Topicality

PAST, OPINION, FUTURE = (
    "The bank closed the plan in Oslo last year.",
    "Experts said the bank was right about Lima.",
    "The plan could cost the bank more soon.",
)


def figures(pipeline, *documents):
    evaluated = pipeline.evaluate(documents)
    ((name, value),) = pipeline.summary(evaluated).items()
    return value, evaluated[0].extra["metrics"][name]["sentences"]


@pytest.mark.parametrize(
    ("metric", "sentences", "value", "each"),
    [
        ("sentence-length", ["It rained, hard.", "We didn't go out."], 4, [3, 5]),
        # 6 + 3 n-grams. Alone in the first: tea, like tea, we like tea. The second has nothing of its own.
        ("diverse-ngrams", ["We like tea.", "We like."], 1 / 6, [3 / 9, 0]),
        ("repetition", ["We like hot tea.", "We like hot milk too."], 1 / 5, [0, 1 / 3]),
        ("unseen-words", ["The bank zorped 12.", "The plan."], 1 / 5, [1 / 3, 0]),
        ("whole-sentences", ["It rained.", "it rained", "It rained. It stopped."], 1 / 3, [1, 0, 0]),
    ],
)
def test_counting_metrics(make, metric, sentences, value, each):
    assert figures(make(metrics=[metric]), Document(sentences=sentences)) == (pytest.approx(value), pytest.approx(each))


def test_accuracy_and_macro_accuracy(make):
    document = Document("Oslo", ["Past", "Past", "Past", "Future", "*"], [PAST, PAST, OPINION, FUTURE, PAST])
    assert figures(make(metrics=["label-accuracy"]), document) == (3 / 4, [1, 1, 0, 1, None])
    assert figures(make(metrics=["macro-accuracy"]), document)[0] == pytest.approx((2 / 3 + 1) / 2)


def test_label_probability(make, monkeypatch):
    pipeline = make(metrics=["label-probability"])
    monkeypatch.setattr(
        "sctg.plugins.metrics.judge.labels.judge_scores", lambda *_: [torch.tensor([[0.1, 0.2, 0.3, 0.4]] * 2).log()]
    )
    assert figures(pipeline, Document("", pipeline.schema.steerable[:1] * 2, ["A.", "B."]))[0] == pytest.approx(
        0.1 * (1 + pipeline.schema.labels.index(pipeline.schema.steerable[0]))
    )


def with_counts(pipeline, *plans):
    schema = pipeline.schema
    pipeline.context.schema = evolve(
        schema, data=evolve(schema.data, counts=LabelCounts.count([schema.codes(plan) for plan in plans], 4))
    )
    return pipeline


def test_tag_likelihood(make):
    pipeline = with_counts(make(metrics=["tag-likelihood"]), ["Past", "Future", "Past", "Future"])
    # Past → Future twice of 2, Future → Opinion never of 1; add one to each of 4 labels.
    each = [None, pytest.approx(math.log(3 / 6)), pytest.approx(math.log(1 / 5))]
    assert figures(pipeline, Document("Oslo", sentences=[PAST, FUTURE, OPINION])) == (
        pytest.approx(math.log(0.1) / 2),
        each,
    )


def test_positional_divergence(make):
    pipeline = with_counts(make(metrics=["positional-divergence"]), ["Past", "Future"])
    # Our first half is all Past, where people have 2/5 after smoothing; our second all Opinion, where they have 1/5.
    assert figures(pipeline, Document("Oslo", sentences=[PAST, OPINION]))[0] == pytest.approx(
        (math.log(5 / 2) + math.log(5)) / 2
    )


def test_topicality(make, world, monkeypatch):
    pipeline = make(metrics=[{"use": "topicality", "model": str(world.root / "bert")}])
    assert figures(pipeline, Document(PAST, sentences=[PAST, OPINION + FUTURE]))[1][0] == pytest.approx(1)
    assert figures(pipeline, Document("", sentences=[PAST])) == (None, [None])
    monkeypatch.setattr(Topicality, "embed", lambda *_: torch.tensor([[1.0, 0], [3, 4], [0, 2]]))
    assert figures(pipeline, Document("H", sentences=["A.", "B."])) == (pytest.approx(0.3), pytest.approx([0.6, 0]))


def test_perplexity_of_a_uniform_model_is_its_vocabulary_size(make):
    pipeline = make(metrics=[{"use": "perplexity", "model": None}])
    pipeline.context.models = {}
    pipeline.context.lm.module.transformer.ln_f.weight.zero_()
    pipeline.context.lm.module.transformer.ln_f.bias.zero_()
    assert figures(pipeline, Document("Oslo", sentences=[PAST, FUTURE]))[0] == pytest.approx(
        len(pipeline.context.lm.embeddings), rel=1e-4
    )


def test_perplexity_is_transformers_own_whatever_the_batch(make):
    pipeline, documents = make(metrics=[{"use": "perplexity", "model": None}]), toy.corpus(5)
    lm = pipeline.context.lm
    ids = torch.tensor([PlainText(lm).window(documents[0].headline, documents[0].texts)], device=lm.device)
    labels = ids.masked_fill(
        torch.arange(ids.shape[1], device=lm.device) < len(PlainText(lm).headline_tokens(documents[0].headline)), -100
    )
    for batch in documents[:1], documents:
        assert pipeline.evaluate(batch)[0].extra["metrics"]["perplexity"]["value"] == pytest.approx(
            math.exp(lm.module(ids, labels=labels).loss), rel=1e-4
        )


@pytest.mark.parametrize("reader", ["judge", "topicality", "classifier"])
def test_the_end_of_a_long_sentence_is_read(make, world, reader):
    bert = str(world.root / "bert")
    metric = {
        "judge": "label-probability",
        "topicality": {"use": "topicality", "model": bert},
        "classifier": {"use": "label-probability", "discriminator": {"use": "classifier", "name": bert}},
    }[reader]
    pipeline, opening = make(metrics=[metric]), "The bank and " + "the plan and " * 100
    (short, past), (same, future), (alone,) = (
        figures(pipeline, Document("Oslo", ["Past"] * (1 + len(long)), [OPINION, *long]))[1]
        for long in ([opening + PAST * 8], [opening + FUTURE * 8], [])
    )
    assert past != pytest.approx(future, rel=1e-4)
    assert [short, same] == pytest.approx([alone] * 2, rel=1e-4)


def test_a_classifier_may_have_the_two_default_class_names(make, world, tmp_path):
    folder = shutil.copytree(world.root / "bert", tmp_path / "two")
    transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=2, ignore_mismatched_sizes=True
    ).save_pretrained(folder)
    assert "id2label" not in (folder / "config.json").read_text()

    def probabilities(**labels):
        classifier = {"use": "classifier", "name": str(folder), "labels": labels}
        pipeline = make(metrics=[{"use": "label-probability", "discriminator": classifier}])
        return figures(pipeline, Document("", ["Past", "Future"], [PAST, PAST]))[1]

    assert sum(probabilities(LABEL_0="Past", LABEL_1="Future")) == pytest.approx(1)
    with pytest.raises(InputError, match=r"maps 'label_1'.* are LABEL_0, LABEL_1"):
        probabilities(LABEL_0="Past", label_1="Future")
