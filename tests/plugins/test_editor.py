import importlib.util

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sctg.core import Document, Row, Sentence
from sctg.plugins.editors.mice.decoder import Decoder
from sctg.plugins.editors.mice.editor import Mice
from sctg.plugins.editors.mice.infiller import Infiller
from sctg.plugins.editors.mice.masking import merged, splice
from sctg.plugins.editors.mice.protection import editable_words, kept_words

GUARDED = ["Okafor", "Löfven", "U.S.", "$3.5", "12", "million", "40%", "not", "never", "didn't", "won’t", "two"]
FREE = ["the", "bank", "closed", "will", "review", "plan", "said", "{x}", "<extra_id_0>", "café"]
SENTENCES = st.lists(st.sampled_from(GUARDED + FREE * 2), min_size=2, max_size=10).map(
    lambda words: f"The {' '.join(words)}."
)
FILLS = st.lists(
    st.sampled_from([*GUARDED, "will review", "closed", "said", "next month", "last year", "a.", ""]),
    min_size=4,
    max_size=4,
)


def masked(text, tagged=False):
    return [text[start:end] for start, end in editable_words(text, tagged)]


def test_names_amounts_and_negation_are_never_masked():
    text = "Okafor didn't pay the Bank of England $3.5 million or 12 tonnes on Monday, and never will."
    assert masked(text) == ["pay", "the", "or", "on", "Monday", "and", "will"]
    assert masked("Police said so.") == ["Police", "said", "so"]


@pytest.mark.skipif(not importlib.util.find_spec("en_core_web_sm"), reason="needs spaCy's en_core_web_sm")
def test_the_papers_rule_also_protects_adjectives_but_not_dates():
    text = "The angry workers left Paris last week."
    assert set(masked(text)) - set(masked(text, tagged=True)) == {"angry"}


@given(SENTENCES, st.data())
def test_splicing_touches_only_the_masks(text, data):
    words = editable_words(text)
    spans = merged(text, data.draw(st.lists(st.sampled_from(words), unique=True)) if words else [])
    assert splice(text, spans, [text[start:end] for start, end in spans]) == text
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert splice(text, spans, ["§"] * len(spans)).split("§") == [
        text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)
    ]


def test_only_complete_fills_are_spliced(world):
    infiller = Infiller(str(world.root / "t5"))
    zero, one, two = infiller.sentinels[:3]
    said, will = (infiller.tokenizer.encode(word, add_special_tokens=False)[0] for word in ("said", "will"))
    assert infiller.fills([zero, said, one, will, two], 2) == ["said", "will"]
    assert infiller.fills([zero, said, one, will, two], 1) == ["said"]
    for broken in [zero, said, one, will], [zero, said, two, will, one], [zero, one, will, two]:
        assert infiller.fills(broken, 2) is None
    text = "A {x} café <extra_id_0> closed."
    assert sum(token in infiller.sentinels for token in infiller.source("Past", text, [(24, 30)])) == 1
    assert splice(text, [(24, 30)], ["will shut"]) == "A {x} café <extra_id_0> will shut."


def test_the_decoder_gives_what_transformers_does_as_rows_branch_and_end(world):
    module = Infiller(str(world.root / "t5")).module
    sources = [[5, 6, 1], [7, 8, 9, 1], list(range(4, 16))]
    decoder, rows = Decoder(module, sources), [(source, []) for source in sources]
    for kept in [0, 0, 1, 2, 2, 2], [0, 1, 4, 5], [2, 3], [1]:
        rows = [(source, [*tokens, 10 + number]) for number, (source, tokens) in enumerate(rows)]
        found = module.lm_head(decoder.step([tokens[-1] for _, tokens in rows]))
        expected = [
            module(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([tokens])).logits[0, -1]
            for source, tokens in rows
        ]
        torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=1e-4)
        decoder.keep(kept)
        rows = [rows[index] for index in kept]


def test_fluency_is_measured_for_a_batch_as_for_each_sentence_alone(make):
    pipeline = make(editor="mice")
    context, editor = pipeline.context, pipeline.spec.editor
    row, end = Row(Document("Oslo", ["Past"], id=1), 0), " the plan" * 9 + "."
    texts = {
        Sentence(row, text): [text, text.replace("bank", "bank bank bank bank"), text[:-1]]
        for text in (f"The{' big' * count} bank closed{end}" for count in range(10))
    }
    together = editor._surprises(texts, context)
    for item, found in together.items():
        assert found == pytest.approx(editor._surprises({item: texts[item]}, context)[item], rel=1e-4)
        assert found[0] < found[1]
        for rewrite, surprise in zip(texts[item][1:], found[1:], strict=True):  # no rewrite depends on its rivals
            assert editor._surprises({item: [item.text, rewrite]}, context)[item] == pytest.approx(
                [0, surprise], abs=1e-3
            )


def test_whatever_the_infiller_offers_an_edit_keeps_the_guarded_words_and_helps(make):
    pipeline, changed = make(editor={"use": "mice", "fluency_weight": 0, "min_gain": 0}), []

    @settings(max_examples=80)
    @given(text=SENTENCES, fills=FILLS, label=st.sampled_from(["Past", "Opinion", "Future"]))
    def edit(text, fills, label):
        changed.append(checked_edit(pipeline, text, fills, label) != text)

    edit()
    assert sum(changed) >= 5  # an editor that changed nothing would keep every rule


def checked_edit(pipeline, text, fills, label):
    context, editor = pipeline.context, pipeline.spec.editor

    def offer(self, sources, streams, labels, guidance):
        return [
            [fills[(number + index) % 4] or "the" for index in range(sum(token in self.sentinels for token in source))]
            for number, source in enumerate(sources)
        ]

    row = Row(Document("Oslo", [label], id=1), 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Infiller, "sample", offer)
        (edited,) = editor.edit_sentence([Sentence(row, text)], context)

    def guarded(sentence):
        return [word for word in sentence[:-1].lower().split() if word in map(str.lower, GUARDED)]

    before, after = editor.discriminator.sentence_scores([Sentence(row, text), Sentence(row, edited)], context)[
        :, context.schema.labels.index(label)
    ]
    assert guarded(edited) == guarded(text)
    assert kept_words(edited) == kept_words(text)
    assert edited == text or after > before
    return edited


def test_a_sentence_that_shows_its_label_in_context_is_left_alone(make, monkeypatch):
    """However weak it looks alone. Without a steering discriminator's word for it, the editor tries."""
    tried = []
    monkeypatch.setattr(Mice, "_scores", lambda self, sentences, context: [-9.0] * len(sentences))
    monkeypatch.setattr(Mice, "_proposals", lambda self, sentences, context: tried.extend(sentences) or {})
    for generator, count in ("dpc", 0), ("naive", 2):
        make(generator=generator, editor="mice").generate("Oslo bank weighs plan", ["Past", "Future"])
        assert len(tried) == count
