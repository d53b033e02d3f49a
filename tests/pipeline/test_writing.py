import json
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import pytest
import toy
from attrs import evolve, frozen

from sctg.core import DecodeState, Document, Editor, Generator, LanguageModel, Observer, PluginError, Sentence
from sctg.core.errors import Stopped
from sctg.core.pipeline.asking import ask
from sctg.core.pipeline.writing import Writer

SENTENCES = ["The bank closed the plan in Oslo last year.", "The plan could cost the bank more soon."]


@frozen
class Fixed(Generator):
    text: str = "The plan could cost the bank more soon."

    def generate_sentence(self, batch):
        return [Sentence(row, self.text) for row in batch.rows]


@frozen
class Slow(Generator):
    """Finishes on every third call."""

    calls: ClassVar[list] = []

    def generate_sentence(self, batch):
        self.calls.append(1)
        return [] if len(self.calls) % 3 else [Sentence(row, SENTENCES[row.position]) for row in batch.rows]


@frozen
class Mute(Generator):
    def generate_sentence(self, batch):
        return []


def test_a_generator_may_finish_nothing_in_a_call_but_not_for_ever(make):
    for generator in Slow(), {"use": "best-of", "generator": Slow()}:
        assert make(generator=generator).generate("Oslo", ["Past", "Future"]).texts == SENTENCES
    with pytest.raises(PluginError, match="'mute' finished no sentence"):
        make(generator={"use": "best-of", "generator": Mute()}).generate("Oslo", ["Past"])


def test_any_generators_sentences_pass_the_same_checks(make):
    document = make(generator=Fixed("PARIS (Agency) - “The plan could cost more")).generate("Oslo", ["Past", "Past"])
    assert document.texts == ['"The plan could cost more."'] * 2
    assert document.extra["stops"] == ["end", "flawed"]
    assert {"index": 1, "flaw": "repeats another sentence"} in document.extra["flaws"]


def test_nothing_loads_a_model_that_the_spec_does_not_use(make, make_chat, world):
    pipeline = make(generator=Fixed(), model={"precision": "auto"})
    pipeline.context.models = {}
    pipeline.generate("Oslo", ["Past"])
    assert not pipeline.context.models
    chosen = make_chat(generator={"use": "best-of", "generator": Fixed()})
    chosen.context.models = {}
    chosen.generate("Oslo", ["Past"])
    chosen.label([Document(sentences=SENTENCES)])
    loaded = {item.name for item in chosen.context.models.values() if isinstance(item, LanguageModel)}
    assert loaded == {str(world.root / "gpt2")}


@pytest.mark.parametrize("generator", ["dpc", "hsc", "best-of"])
def test_two_threads_can_use_one_pipeline(make, generator):
    pipeline = make(generator=generator)
    alone = [pipeline.generate("Oslo bank", toy.PLAN, seed) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda seed: pipeline.generate("Oslo bank", toy.PLAN, seed), range(4))) == alone


def test_every_observer_hears_of_each_sentence_and_document(make):
    heard = []

    @frozen
    class Log(Observer):
        name: str

        def sentence_written(self, written, context):
            heard.append((self.name, written.text))

        def document_done(self, document, context):
            heard.append((self.name, document.sentences))

    document = make(observers=[Log("a"), Log("b")]).generate("Oslo", ["Past", "Future"])
    assert heard == [(name, item) for item in (*document.texts, document.sentences) for name in "ab"]


@pytest.mark.parametrize("fill", [False, True])
def test_machine_generated_stays_true(make, fill):
    document = Document("Oslo", ["Past", "Future"], SENTENCES, extra={"machine_generated": True})
    assert make(generator="reference").generate_all([document], fill=fill)[0].extra["machine_generated"] is True


def test_a_users_own_fields_are_kept_and_our_earlier_ones_are_not(make):
    own = {"seed": "sunflower", "edits": ["by Ana"], "metrics": {"clicks": 3}}
    pipeline = make(metrics=["sentence-length"])
    (first,) = pipeline.generate_all([Document("Oslo", ["Past"], extra=own)], seed=4)
    (again,) = pipeline.evaluate(pipeline.generate_all([first], seed=5))
    (scored,) = pipeline.evaluate([Document("Oslo", sentences=SENTENCES, extra=own)])
    assert {name: value for name, value in again.extra.items() if name.startswith("original_")} == {
        f"original_{name}": value for name, value in own.items()
    }
    assert (again.extra["seed"], scored.extra["original_metrics"]) == (5, own["metrics"])


def test_fluency_is_the_models_own_log_probability(make):
    seen = []

    @frozen
    class Peek(Editor):
        def edit_sentence(self, sentences, context):
            seen.extend(sentences)
            return [sentence.text for sentence in sentences]

    pipeline = make(generator={"use": "dpc", "anchor": 3}, editor=Peek())
    pipeline.generate("Oslo bank weighs plan", ["Future"])
    draft = seen[0].draft
    (surprisals,) = pipeline.context.lm.surprisals([draft.prompt + draft.tokens], [len(draft.tokens)])
    assert seen[0].fluency == pytest.approx(-float(surprisals.mean()), abs=1e-3)


def test_an_editor_gets_whole_batches(make):
    sizes = []

    @frozen
    class Count(Editor):
        def edit_sentence(self, sentences, context):
            sizes.append(len(sentences))
            return [sentence.text for sentence in sentences]

    prompts = [Document("Oslo", toy.PLAN[:2], id=number) for number in range(5)]
    make(editor=Count()).generate_all(prompts)
    make(editor=Count(), generator={"use": "best-of", "n": 32}).generate_all(prompts)
    assert sizes == [5, 5, 3, 3, 2, 2]


def test_gaps_are_labelled_and_measured_around(make):
    pipeline = make(metrics=["sentence-length", "label-accuracy"])
    gapped = Document("Oslo", ["Past", "Opinion", "Future"], [SENTENCES[0], None, SENTENCES[1]])
    (labelled,), (scored,) = pipeline.label([gapped]), pipeline.evaluate([gapped])
    assert (labelled.labels, labelled.extra["confidences"][1]) == (gapped.labels, None)
    assert scored.extra["metrics"]["sentence-length"]["sentences"] == [9, None, 8]
    assert scored.extra["metrics"]["label-accuracy"]["verdicts"] == ["Past", None, "Future"]


def test_text_that_is_not_english_gets_a_note_and_no_figures(make):
    foreign = Document(sentences=["東京の港は月曜日に閉鎖されました。", "来週再開する予定です。"])
    (scored,) = make(metrics=["sentence-length"]).evaluate([foreign])
    assert scored.extra["metrics"]["sentence-length"]["value"] is None
    assert "not English" in scored.extra["notes"][0]


def test_a_manuscript_rewrites_one_sentence_from_the_cache_and_can_be_stopped(make_chat, monkeypatch):
    pipeline = make_chat(generator={"use": "dpc", "max_tokens": 8, "retries": 0})
    writer = Writer(pipeline.context, capacity=1)
    manuscript = pipeline.manuscript(pipeline.prompts([Document("Oslo bank", toy.PLAN)])[0])
    list(writer.write([manuscript]))
    before, started = manuscript.document().texts, []
    monkeypatch.setattr(DecodeState, "__init__", lambda *_, **__: started.append(1))
    manuscript.reopen(3, "Opinion")
    list(writer.write([manuscript]))
    after = manuscript.document()
    assert (after.texts[:3], after.texts[4], after.labels[3], started) == (before[:3], before[4], "Opinion", [])
    assert after.texts[3] != before[3]
    monkeypatch.undo()

    def stop(row, text):
        raise Stopped

    manuscript.reopen(0)
    with pytest.raises(Stopped):
        list(writer.write([manuscript], stop))
    assert manuscript.unwritten == [0]
    list(writer.write([manuscript]))
    assert json.dumps(manuscript.document().to_record()).count("null") == 0


def test_asking_gives_one_line_for_each_question(make_chat):
    from sctg.core import Conversation

    questions = [Conversation([{"role": "user", "content": text}]) for text in ("Why?", "How?", "Why?")]
    replies = ask(make_chat(), questions, temperature=0, max_tokens=5)
    assert replies[0] == replies[2] != replies[1]


@pytest.mark.parametrize("fill", [False, True])
def test_reference_leaves_a_gap_as_it_is(make, fill):
    gapped = Document("Oslo", ["Past", "Opinion", "Future"], [SENTENCES[0], None, SENTENCES[1]])
    (copied,) = make(generator="reference").generate_all([gapped], fill=fill)
    assert (copied.sentences, copied.extra["stops"]) == (gapped.sentences, ["given", "gap", "given"])


def test_filling_again_still_tells_the_models_sentences_from_the_writers(make):
    pipeline = make()
    (first,) = pipeline.generate_all([Document("Oslo", toy.PLAN[:3], [SENTENCES[0], None, None])], fill=True)
    (again,) = pipeline.generate_all([evolve(first, sentences=[*first.sentences[:2], None])], seed=1, fill=True)
    assert again.extra["stops"] == first.extra["stops"] == ["given", "end", "end"]
    assert not [name for name in again.extra if name.startswith("original_")]
