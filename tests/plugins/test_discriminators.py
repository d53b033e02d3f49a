from typing import ClassVar

import pytest
import torch
import toy
from attrs import frozen

from sctg.core import Document, InputError, Sentence, TokenGenerator

OFFSETS = range(-3, 4)


@frozen
class Scribe(TokenGenerator):
    """Records every head's score for every candidate."""

    seen: ClassVar[dict] = {}

    def rescore(self, step, candidates, logp):
        scores = step.context.hooks.score_codes(step=step, candidates=candidates, offsets=tuple(OFFSETS))
        for draft, tokens, found in zip(step.drafts, candidates.tolist(), scores, strict=True):
            self.seen[draft.row.document.id, draft.position, tuple(draft.tokens)] = dict(
                zip(tokens, found, strict=True)
            )
        return logp


def test_step_by_step_scoring_equals_whole_document_scoring(make):
    pipeline = make(generator=Scribe(), structure={"awareness": "full"})
    prompts = [
        Document("Oslo bank weighs plan", toy.PLAN * 6, id="past the window"),
        Document("", toy.PLAN, id="no headline"),
    ]
    tagger, compared = pipeline.spec.discriminator.tagger(pipeline.context), 0
    for document in pipeline.generate_all(prompts):
        (read,), codes = tagger.reader.read([document]), pipeline.schema.codes(document.labels)
        cuts = torch.minimum(torch.arange(1, read.lengths.max() + 1), read.lengths[:, None])
        whole = tagger(read, codes, OFFSETS, cuts)
        for position, ids in enumerate(read.ids.split(read.lengths.tolist())[1:]):
            for count, token in enumerate(ids.tolist()):
                stepwise = Scribe.seen.get((document.id, position, tuple(ids[:count].tolist())), {}).get(token)
                for head, offset in enumerate(OFFSETS):
                    if stepwise is not None and 0 <= position + offset < len(codes):
                        assert float(stepwise[head]) == pytest.approx(
                            float(whole[position, count, head, codes[position + offset]]), abs=2e-3
                        )
                        compared += 1
    assert compared > 1800


def test_no_head_sees_its_own_target_or_any_later_label(make):
    pipeline = make()
    tagger = pipeline.spec.discriminator.tagger(pipeline.context)
    (read,) = tagger.reader.read([Document("Oslo", sentences=toy.corpus(1)[0].texts[:4] * 2)])
    codes = [0, 1, 2, 0, 1, 2, 0, 1]
    before = tagger(read, codes, OFFSETS)[:, 0]
    targets = torch.arange(8)[:, None] + torch.tensor(OFFSETS)
    for changed in range(8):
        after = tagger(read, [3 if index == changed else code for index, code in enumerate(codes)], OFFSETS)[:, 0]
        moved = (before != after).any(-1)
        assert not moved[targets <= changed].any()
        assert moved[targets == changed + 1].all()


def test_a_sentence_scores_the_same_from_the_generators_states_as_from_its_text(make):
    from sctg.core import Batch, Row

    pipeline = make()
    row = Row(Document("Oslo bank", ["*", "Past"], id=1), 0, ["The bank closed the plan in Oslo last year."])
    (sentence,) = pipeline.context.hooks.generate_sentence(batch=Batch(pipeline.context, [row]))
    quick, slow = (
        pipeline.spec.discriminator.sentence_scores([item], pipeline.context)
        for item in (sentence, Sentence(row, sentence.text))
    )
    torch.testing.assert_close(quick, slow, atol=1e-3, rtol=1e-3)


def test_labelling_goes_by_the_text_alone(make):
    documents = toy.corpus(5, seed=7)
    misled = [Document(item.headline, ["Past"] * len(item.labels), item.sentences) for item in documents]
    labelled = make().label(misled)
    assert [item.labels for item in labelled] == [item.labels for item in documents]
    assert set(labelled[0].extra["original_labels"]) == {"Past"}


def test_a_classifier_steers_by_its_own_probabilities(make, world):
    def mean_probability(generator):
        classifier = {"use": "classifier", "name": str(world.root / "bert")}
        pipeline = make(
            generator=generator,
            discriminator=classifier,
            metrics=[{"use": "label-probability", "discriminator": classifier}],
        )
        assert pipeline.spec.structure.awareness == "local"
        return pipeline.summary(pipeline.generate_all([Document("Oslo", toy.PLAN), Document("Lima", toy.PLAN)]))[
            "label-probability"
        ]

    assert mean_probability({"use": "dpc", "top_k": 8}) > mean_probability("naive")


def test_a_classifier_is_local_and_needs_known_classes(make, world):
    classifier = {"use": "classifier", "name": str(world.root / "bert")}
    with pytest.raises(InputError, match="must be 'local'"):
        make(discriminator=classifier, structure={"awareness": "past"})
    with pytest.raises(InputError, match=r"map them with the option 'labels'.*'Pest'"):
        make(discriminator=classifier | {"labels": {"past": "Pest"}}).generate("A", ["Past"])
