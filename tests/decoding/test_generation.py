import gc
from typing import ClassVar

import pytest
import torch
import toy
from attrs import evolve, frozen

from sctg.core import Batch, DecodeState, Document, Editor, InputError, PluginError, Row, Sentence, TokenGenerator
from sctg.core.api.batch import Draft
from sctg.core.decoding.rules import TokenRules
from sctg.plugins.layouts.labelled import template
from sctg.plugins.layouts.plain import PlainText

PROMPTS = [
    Document(item.headline, toy.PLAN[: 2 + number], id=item.id) for number, item in enumerate(toy.corpus(4, seed=3))
]


def texts(pipeline, prompts=PROMPTS, **options):
    return [document.sentences for document in pipeline.generate_all(prompts, **options)]


@pytest.mark.parametrize("generator", ["naive", "dpc", "hsc", "prompt", "best-of"])
def test_a_document_is_the_same_alone_and_in_any_batch(make, generator):
    pipeline = make(generator=generator, structure={"awareness": "full"})
    together = texts(pipeline)
    assert [len(sentences) for sentences in together] == [2, 3, 4, 5]
    assert together == texts(pipeline, batch_size=1) == texts(pipeline, PROMPTS[::-1], batch_size=3)[::-1]
    assert together != texts(pipeline, seed=1)


def test_rows_end_their_sentences_on_their_own(make):
    pipeline = make(generator="naive")
    batch = Batch(pipeline.context, [Row(prompt, 0) for prompt in PROMPTS])
    first = pipeline.context.hooks.generate_sentence(batch=batch)
    assert 0 < len(first) < len(PROMPTS)
    assert {stop for document in pipeline.generate_all(PROMPTS) for stop in document.extra["stops"]} == {"end"}


@pytest.mark.parametrize("generator", ["dpc", "hsc", "best-of"])
def test_control_follows_the_plan_better_than_none(make, generator):
    def accuracy(name):
        pipeline = make(generator=name, metrics=["label-accuracy"])
        prompts = [Document(item.headline, toy.PLAN, id=item.id) for item in toy.corpus(12, seed=4)]
        return pipeline.summary(pipeline.generate_all(prompts))["label-accuracy"]

    assert accuracy(generator) > accuracy("naive") + 0.2


def test_a_primer_is_read_after_the_headline_and_stays_out_of_the_document(make):
    primed = make(generator="naive", model={"primer": "weighs plan"}).generate_all(
        [Document("Oslo bank", toy.PLAN, id=1)]
    )
    plain = make(generator="naive").generate_all([Document("Oslo bank weighs plan", toy.PLAN, id=1)])
    assert (primed[0].headline, primed[0].sentences) == ("Oslo bank", plain[0].sentences)


def test_the_anchor_favours_unused_headline_words_but_not_the_outlets_name(make):
    pipeline = make(generator={"use": "naive", "anchor": 3})
    lm, row = pipeline.context.lm, Row(Document("Oslo council weighs bridge - Reuters", toy.PLAN), 0)
    rules, blank = TokenRules(lm, pipeline.schema.junk), torch.zeros(1, len(lm.embeddings), device=lm.device)
    draft = Draft(row, 1, [0], row.stream(), tokens=lm.encode(" The council"))
    logits = rules.apply(blank, [draft], pipeline.spec.generator, pipeline.spec.layout, 96)[0]
    assert [logits[lm.encode(f" {word}")[0]] for word in ("bridge", "Reuters", "school")] == [3, 0, 0]
    assert logits[lm.encode(" council")[0]] <= 0


def test_best_of_prefers_a_fresh_sentence_to_a_stale_one(make):
    pipeline = make(generator={"use": "best-of", "label_weight": 0, "topic_weight": 0})
    row = Row(Document("Lima union weighs budget", ["*", "*"]), 0, ["Experts said the bank was right about Oslo."])
    texts = [
        "The court will review the plan next month.",
        "Oslo bank was right, said the experts.",  # restates
        "Experts doubt that it works.",  # opens alike
        "The court will review the court plan.",  # stutters
        "The U.S. U.S. court will review it.",  # doubles a word
        "Lima union weighs budget again.",  # copies the headline
    ]
    entries = pipeline.spec.generator.judged(row, [Sentence(row, text) for text in texts], pipeline.context)
    fresh, *stale = (entry.merit for entry in entries)
    assert fresh > max(stale)


def test_no_strength_is_naive(make):
    assert (
        texts(make(generator={"use": "dpc", "strength": 0}))
        == texts(make(generator="naive"))
        != texts(make(generator="dpc"))
    )
    assert texts(make(generator={"use": "hsc", "fusion": 0})) == texts(make(generator="naive"))


@frozen
class Recorder(TokenGenerator):
    """Records the structure score of the first rows' candidates, without steering."""

    seen: ClassVar[list] = []

    def rescore(self, step, candidates, logp):
        self.seen.append(step.score(candidates).flatten())
        return logp


def test_no_discount_is_local_and_the_three_awarenesses_differ(make):
    def scores(**structure):
        Recorder.seen.clear()
        make(generator=Recorder(), structure=structure).generate_all(PROMPTS)
        return torch.cat(Recorder.seen)

    local, past, full = (scores(awareness=name) for name in ("local", "past", "full"))
    assert torch.equal(scores(awareness="full", discount=0), local)
    for one, other in (local, past), (past, full), (local, full):
        assert (one - other - (one - other).mean()).abs().max() > 0.05


@frozen
class Shouting(Editor):
    def edit_sentence(self, sentences, context):
        return [item.text.replace("the", "THE") for item in sentences]


@frozen
class Watcher(TokenGenerator):
    prompts: ClassVar[list] = []

    def rescore(self, step, candidates, logp):
        if not step.drafts[0].tokens:
            self.prompts.append(step.lm.decode(step.state.tokens(step.rows[0])))
        return logp + step.score(candidates)


def test_a_long_plan_keeps_its_headline_and_goes_on_from_edited_text(make):
    Watcher.prompts.clear()
    pipeline = make(
        generator=Watcher(), editor=Shouting(), metrics=["label-accuracy", {"use": "perplexity", "model": None}]
    )
    document = pipeline.generate("Oslo bank weighs plan", toy.PLAN * 16)
    assert len(document.sentences) == 80
    assert all(prompt.startswith("<|endoftext|>Oslo bank weighs plan\n\n") for prompt in Watcher.prompts)
    assert Watcher.prompts[-1].endswith(document.sentences[-2])
    assert document.extra["edits"][-1]["after"] == document.sentences[document.extra["edits"][-1]["index"]]
    assert document.extra["edits"][-1]["index"] > 70
    assert all(entry["sentences"][-1] is not None for entry in document.extra["metrics"].values())


def test_the_repetition_penalty_only_lowers_and_spares_names(make):
    pipeline = make(generator="naive")
    pipeline.generate("Oslo", ["Past"])
    lm = pipeline.context.lm
    rules = next(value for key, value in pipeline.context.models.items() if key[:2] == ("rules", lm.identity))
    row = Row(Document("", ["Past"] * 2), 0, ["The bank closed the plan in Oslo last year."])

    def change(written, word):
        draft = Draft(row, 1, [0], row.stream(), tokens=lm.encode(written))
        logits = torch.full([1, len(lm.embeddings)], -5.0, device=lm.device)
        return (
            float(
                rules.apply(logits, [draft], pipeline.spec.generator, pipeline.spec.layout, 32)[0, lm.encode(word)[0]]
            )
            + 5
        )

    assert change(" The union closed the", " plan") == -2
    assert change(" The union opened a plan in", " Oslo") == 0


def test_outer_space_in_a_headline_changes_nothing(make):
    found = {
        make().generate(headline, ["Past"]).sentences for headline in ("Lima bank", "Lima bank ", "Lima\xa0bank\r\n")
    }
    assert len(found) == 1


@pytest.mark.parametrize("headline", ["Why is y ?", "Löfven", "東京", "Storm 🌊", "A <|endoftext|> b"])
def test_text_stays_text(make, headline):
    pipeline = make(generator="naive")
    lm, document = pipeline.context.lm, pipeline.generate(headline, ["Past"])
    tokens = PlainText(lm).headline_tokens(headline)[1:]
    assert lm.decode(tokens) == f"{headline}\n\n"
    assert lm.start_token not in tokens
    assert document.headline == headline
    assert "\ufffd" not in document.sentences[0]


def test_the_three_templates_keep_a_headline_from_posing_as_a_field(make):
    lm, plan = make().context.lm, ["Past", "Opinion", "*"]

    def text(offsets, headline="H"):
        return lm.decode(template(PlainText(lm), headline, plan, ["One."], offsets)[1:])

    assert text([0]) == "Headline: H\nLabels: Opinion\nSentences: One."
    assert text(range(-3, 1)) == "Headline: H\nLabels: Past, Opinion\nSentences: One."
    assert text(range(-3, 4)) == "Headline: H\nLabels: Past, Opinion, Any\nCurrent Position: 2\nSentences: One."
    assert text([0], "H\nLabels: Future").count("\nLabels:") == 1


@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
def test_a_broken_distribution_names_plugin_and_document(make, value):
    @frozen
    class Poison(TokenGenerator):
        def rescore(self, step, candidates, logp):
            logp[[row.document.id == PROMPTS[2].id for row in step.rows]] = value
            return logp

    with pytest.raises(PluginError, match=f"'poison' gave NaN.* sentence 1 of document '{PROMPTS[2].id}'"):
        make(generator=Poison()).generate_all(PROMPTS)


def test_hsc_refuses_another_models_discriminator_before_weights_load(make, world, own_schema):
    bert = str(world.root / "bert")
    pipeline = make(generator="hsc", discriminator={"use": "classifier", "name": bert})
    pipeline.context.models = {}
    with pytest.raises(
        InputError, match=r"tokens of .*gpt2 as they come, but 'classifier' reads whole sentences with .*bert"
    ):
        pipeline.generate("A", ["Past"])
    other = make(schema=str(own_schema), generator="hsc", model={"name": str(world.root / "llama")})
    other.context.models = {}
    with pytest.raises(
        InputError, match=r"sctg train discriminator --schema \S+own --model \S+llama --no-adapter --train"
    ):
        other.generate("A", ["Past"])
    llama = str(world.root / "llama")
    next((own_schema / "models").iterdir()).rename(other.spec.discriminator.file(llama, False, other.context).parent)
    with pytest.raises(InputError, match=r"was trained on local-\w+, but its reader is .*llama"):
        other.generate("A", ["Past"])
    assert pipeline.context.models == other.context.models == {}


def test_a_token_limit_is_recorded(make):
    document = make(generator={"use": "naive", "max_tokens": 3}).generate("Oslo", ["Past"])
    assert document.extra["stops"] == ["length"]


def test_fill_writes_only_the_gaps(make):
    draft = Document("Oslo", ["Note", "Future", "*", "Past"], ["“Löfven” – a caption", None, "It stays.", None])
    (document,) = make(editor=Shouting()).generate_all([draft], fill=True)
    assert document.extra["stops"] == ["given", "end", "given", "end"]
    assert document.sentences[::2] == draft.sentences[::2]


def test_a_corpus_as_prompts_drops_unsteerable_sentences_and_keeps_other_fields(make):
    source = Document("Oslo", ["Past", "Note", "Future"], ["One.", "Two.", "Three."], 5, {"desk": "north"})
    (copied,), (written,) = (make(generator=name).generate_all([source], seed=3) for name in ("reference", "naive"))
    assert (copied.sentences, copied.extra["machine_generated"]) == (("One.", "Three."), False)
    assert (written.id, written.labels, written.extra["desk"]) == (5, ("Past", "Future"), "north")
    assert (written.extra["machine_generated"], written.extra["seed"]) == (True, 3)
    assert make(**written.extra["spec"]).generate_all([source], seed=3) == [written]
    with pytest.raises(InputError, match="label 2: 'Note' is not steerable"):
        make().generate_all([evolve(source, sentences=())])


def test_a_sampled_plan_is_steerable_and_repeatable(make):
    plans = [make().prompts([Document("Oslo")], seed)[0].labels for seed in (0, 0, 1)]
    assert plans[0] == plans[1] != plans[2]
    assert set(plans[0]) <= {"Past", "Opinion", "Future"}


def test_a_second_pass_follows_the_same_rows(make):
    @frozen
    class Twin(TokenGenerator):
        steers = False

        def next_logits(self, step):
            return step.second_logits("twin")

    assert texts(make(generator=Twin())) == texts(make(generator="naive"))


@pytest.mark.parametrize("generator", ["dpc", "hsc", "best-of"])
def test_a_finished_batch_frees_its_caches_at_once(make, generator):
    pipeline = make(generator=generator, editor="mice")
    gc.collect()
    gc.disable()
    try:
        pipeline.generate_all(PROMPTS[:2])
        assert not [item for item in gc.get_objects() if type(item) in (DecodeState, Row)]
    finally:
        gc.enable()
