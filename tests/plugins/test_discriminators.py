import shutil
from typing import ClassVar

import pytest
import torch
import toy
from attrs import frozen

from sctg.core import Batch, Discriminator, Document, InputError, Row, Sentence, TokenGenerator, train
from sctg.core.models.runner import Runner
from sctg.plugins.discriminators.sequential.pieces import TokenTable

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


def test_a_reader_of_its_own_scores_as_the_shared_pass_does(make, world, tmp_path):
    """A copy of the model under another name gets a separate pass, and a token table."""
    twin = shutil.copytree(world.root / "gpt2", tmp_path / "twin")
    reader = {"use": "sequential", "reader": str(world.root / "gpt2")}
    apart = make(model={"name": str(twin)}, discriminator=reader, structure={"awareness": "full"})
    shared = make(structure={"awareness": "full"})
    assert shared.spec.discriminator.layers(shared.context) and not apart.spec.discriminator.layers(apart.context)
    prompts = [Document("Oslo bank", toy.PLAN * 6, id=1), Document("", toy.PLAN, id=2)]
    assert [item.texts for item in apart.generate_all(prompts)] == [item.texts for item in shared.generate_all(prompts)]


def test_the_readers_forecasts_save_passes_and_change_no_text(make, world, tmp_path, monkeypatch):
    twin = shutil.copytree(world.root / "gpt2", tmp_path / "twin")
    reader = {"use": "sequential", "reader": str(world.root / "gpt2")}
    passes, append = [], Runner.append
    monkeypatch.setattr(
        Runner, "append", lambda runner, *given: passes.append(runner._layers) or append(runner, *given)
    )

    def run(spare_rows):
        passes.clear()
        monkeypatch.setattr(Runner, "spare_rows", spare_rows)
        pipeline = make(model={"name": str(twin), "precision": "int8"}, discriminator=reader)
        return pipeline.generate("Oslo bank", toy.PLAN * 2).texts, passes.count([])

    run(0)  # the checks of a new model make passes too
    (plain, every_token), (guessed, fewer) = run(0), run(3)
    assert guessed == plain and fewer < 0.7 * every_token


def test_the_token_table_spells_another_tokenizers_tokens(make, make_chat):
    theirs, ours = make_chat().context.lm, make().context.lm
    table, tokens = TokenTable(theirs, ours), theirs.encode("The union closed the harbour in Perth.")
    assert ours.decode([piece for token in tokens for piece in table.pieces(token)]) == theirs.decode(tokens)
    firsts = table.firsts(torch.tensor([tokens[:1]] * 2), [None, True]).tolist()
    assert [ours.decode(row) for row in firsts] == ["The", " The"]


def test_no_path_to_a_sentences_scores_reads_earlier_labels(make):
    pipeline = make()
    discriminator, text = pipeline.spec.discriminator, "The plan could cost the bank more soon."
    found = [
        score(discriminator, [Sentence(Row(Document("Oslo", [label, "Past"]), 0, [text]), text)], pipeline.context)
        for label in ("Past", "Future")
        for score in (type(discriminator).sentence_scores, Discriminator.sentence_scores)
    ]
    for other in found[1:]:
        torch.testing.assert_close(found[0], other, atol=1e-3, rtol=1e-3)


def test_a_discriminator_is_trained_and_read_with_the_primer(make, world, own_schema):
    model = {"name": str(world.root / "gpt2"), "primer": "harbour news"}
    options = {"use": "discriminator", "width": 4, "epochs": 1}
    train(options, own_schema, [world.root / "validation.jsonl"], model=model, overwrite=True)
    pipeline = make(schema=str(own_schema), model=model)
    (read,) = pipeline.spec.discriminator.tagger(pipeline.context).reader.read(toy.corpus(1))
    assert "harbour news" in pipeline.context.lm.decode(read.ids.tolist())
    assert pipeline.spec.discriminator.layers(pipeline.context)
