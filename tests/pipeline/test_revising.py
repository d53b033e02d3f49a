"""Rearranging a draft, versions of a sentence, and filling a gap from both sides."""

from collections import Counter

import pytest
import toy
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import DecodeState, Document, InputError, Pipeline, Row, Schema
from sctg.core.data.corpus import from_record
from sctg.core.pipeline import Reviser, Rewriter, Slot, differences, rearrange, restored
from sctg.core.text.rewording import rewording_flaws
from sctg.plugins.layouts.instruct import Instruct
from sctg.plugins.layouts.plain import PlainText
from sctg.plugins.layouts.rewording import rewording_opening

PAST = "The bank closed the bridge in Oslo last year."
OPINION = "Critics said the plan was a poor idea for the union."
FUTURE = "The court will review the budget in Lima next month."
EARLIER = "The school opened a library near Perth long ago."
DRAFT = Document("Oslo bank weighs bridge", sentences=[PAST, OPINION, EARLIER, FUTURE])

roles = st.sampled_from([*toy.FORMS, "*"])
sentences = st.one_of(st.none(), st.sampled_from(DRAFT.texts), st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30))  # fmt: skip


@pytest.fixture(scope="module")
def reviser(world):
    return Reviser(Pipeline(world.spec, models=world.models))


def left_over(document):
    return [item["sentence"] for item in document.extra["left_over"]]


@given(st.lists(st.tuples(roles, sentences), max_size=9), st.lists(st.lists(roles, min_size=1, max_size=9), min_size=1, max_size=3))  # fmt: skip
def test_no_run_of_plans_loses_or_alters_a_sentence(reviser, slots, plans):
    document = Document("Oslo", ["*", *(label for label, _ in slots)], [PAST, *(text for _, text in slots)])
    own = Counter(document.texts)
    for plan in plans:
        document = from_record(reviser.rearrange(document, plan).to_record())
        assert Counter([*document.texts, *left_over(document)]) == own
        assert all(asked in ("*", got) for asked, got in zip(plan, document.labels, strict=True))


def test_sentences_move_by_their_predicted_roles_and_keep_their_order_within_one(reviser):
    revised = reviser.rearrange(DRAFT.adding(versions=2, moved_from="wire"), "future, past, past, future")
    assert revised.sentences == (FUTURE, PAST, EARLIER, None)
    assert revised.extra == {
        "versions": 2,
        "original_moved_from": "wire",
        "left_over": [{"sentence": OPINION, "label": "Opinion"}],
        "moved_from": [3, 0, 2, None],
    }
    assert reviser.rearrange(revised, "Opinion").sentences == (OPINION,)


def test_a_writers_own_labels_are_trusted(reviser):
    labelled = Document("Oslo", ["Future", "Past"], [PAST, FUTURE])
    assert reviser.rearrange(labelled, "Past, Future").sentences == (FUTURE, PAST)


def test_a_locked_sentence_keeps_its_place(reviser):
    manuscript = restored(DRAFT, reviser.pipeline.schema)
    manuscript.slots[1] = evolve(manuscript.slots[1], locked=True)
    rearrange(manuscript, "Future, Opinion, Past", reviser.pipeline)
    assert [slot.text for slot in manuscript.slots] == [FUTURE, OPINION, None, PAST]


def test_a_models_sentences_stay_marked_as_they_move(reviser):
    filled = reviser.rearrange(DRAFT, "Future, Future, Past", fill=True)
    written = filled.sentences[1]
    assert (filled.sentences[::2], filled.extra["stops"][::2]) == ((FUTURE, PAST), ["given", "given"])
    short = reviser.rearrange(filled, "Past, Future")
    assert {"sentence": written, "label": "Future", "machine_generated": True} in short.extra["left_over"]
    back = reviser.rearrange(short, "Past, Future, Future")
    assert (back.sentences, back.extra["stops"]) == ((PAST, FUTURE, written), ["given", "given", "end"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda reviser: reviser.rearrange(DRAFT, ""), "names no label"),
        (lambda reviser: reviser.rearrange(DRAFT, "Past, Futur"), "Did you mean 'Future'"),
        (lambda reviser: reviser.rearrange(DRAFT, "Note", fill=True), "not steerable"),
        (lambda reviser: reviser.rearrange(DRAFT.adding(left_over=3), "Past"), "left_over: expected a list"),
        (lambda reviser: reviser.versions(DRAFT, 5), "no sentence 5; they run from 1 to 4"),
        (lambda reviser: reviser.versions(DRAFT, 0), "no sentence 0"),
        (lambda reviser: reviser.versions(DRAFT, 1, "Past, Future"), "one label"),
        (lambda reviser: reviser.versions(DRAFT, 1, count=9), "from 1 to 8"),
    ],
)
def test_bad_requests_name_their_cause(reviser, ask, message):
    with pytest.raises(InputError, match=message):
        ask(reviser)


@pytest.mark.parametrize("generator", ["naive", {"use": "best-of", "n": 2}])
def test_a_chat_model_sees_the_old_sentence_and_both_sides(make_chat, monkeypatch, generator):
    seen, conversation = [], Instruct.conversation
    monkeypatch.setattr(Instruct, "conversation", lambda *given: seen.append(conversation(*given)) or seen[-1])
    short = {"use": "naive", "max_tokens": 8, "retries": 0}
    pipeline = make_chat(generator=short if generator == "naive" else generator | {"generator": short})
    revised = Reviser(pipeline).versions(DRAFT, 3, "future")
    assert revised.sentences == DRAFT.sentences
    assert [(item["index"], item["label"]) for item in revised.extra["versions"]] == [(2, "Future")] * 3
    assert len({item["sentence"] for item in revised.extra["versions"]}) == 3
    assert all("Perth" in item["sentence"] or "leaves out Perth" in item["flaws"] for item in revised.extra["versions"])  # fmt: skip
    prompt = " ".join(message["content"] for message in seen[-1].messages)
    assert all(text in prompt for text in DRAFT.texts)


def test_a_second_rewrite_reads_only_the_text_after_the_first(make_chat, monkeypatch):
    pipeline = make_chat(generator={"use": "naive", "max_tokens": 4, "retries": 0})
    long = Document("Oslo", ["Past"] * 40, [item.texts[0] for item in toy.corpus(40)])
    manuscript, rewriter, read = restored(long, pipeline.schema), Rewriter(pipeline), []
    append = DecodeState._append

    def counting(self, new, *others, **options):
        read.append(sum(map(len, new.values())))
        return append(self, new, *others, **options)

    monkeypatch.setattr(DecodeState, "_append", counting)
    rewriter.versions(manuscript, 37, count=1)
    first, read[:] = max(read), []
    rewriter.versions(manuscript, 38, count=1)
    earlier = pipeline.context.lm.encode(" ".join(long.texts[:37]))
    assert first > len(earlier) > 3 * max(read)


def test_the_plain_layout_cannot_keep_facts_and_writes_only_afresh(reviser):
    with pytest.raises(InputError, match=r"'plain' cannot show the model.*--afresh"):
        reviser.versions(DRAFT, 2)
    versions = reviser.versions(DRAFT, 2, afresh=True).extra["versions"]
    assert versions
    assert all(item["label"] == "Opinion" and item["sentence"] != OPINION for item in versions)


@pytest.mark.parametrize("generator", ["naive", {"use": "best-of", "n": 2}])
def test_a_gap_under_the_plain_layout_leads_into_the_next_sentence(make, generator):
    pipeline = make(generator=generator)
    documents = toy.corpus(10, seed=3)
    gapped = [Document(item.headline, ["*"] * 3, [item.texts[0], None, item.texts[2]], item.id) for item in documents]
    open_ended = [Document(item.headline, ["*"] * 2, item.sentences[:2], item.id) for item in gapped]
    filled, blind = (pipeline.generate_all(prompts, fill=True) for prompts in (gapped, open_ended))
    text = PlainText(pipeline.context.lm)

    def surprise(written):
        whole = [(item.headline, [*item.texts[:2], old.texts[2]]) for item, old in zip(written, documents, strict=True)]
        return sum(float(text.sentence_surprisals(*each)[2].sum()) for each in whole)

    assert surprise(filled) < surprise(blind)
    assert pipeline.generate_all(gapped[4:5], fill=True)[0].sentences == filled[4].sentences


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ("Main Event, Previous Event, Current Context, Historical Event, Evaluation, Expectation", []),
        (
            "N/A, Main Event, Previous Event, Current Context, Evaluation, Expectation",
            [("missing", "Historical Event")],
        ),
        (
            "Evaluation, Main Event, Previous Event, Current Context, Expectation" + ", Historical Event" * 5,
            [("late", "Main Event"), ("frequent", "Historical Event")],
        ),
    ],
)
def test_a_draft_is_compared_with_the_schemas_usual_documents(plan, expected):
    found = differences(Document(labels=plan), Schema.load("van-dijk"))
    assert [(item.kind, item.label) for item in found] == expected


def test_a_draft_from_facts_is_filled_only_from_its_unused_facts(make_chat):
    reviser = Reviser(make_chat(generator={"use": "naive", "max_tokens": 8, "retries": 0}))
    draft = Document("Oslo", ["Past"], [PAST], facts=[PAST, FUTURE])
    filled = reviser.rearrange(draft, "Future, Past, Past", fill=True)
    assert (filled.extra["sources"], filled.sentences[1:]) == ([[1], [0], []], (PAST, None))
    assert reviser.rearrange(filled, "Past, Future").extra["sources"] == [[0], [1]]
    with pytest.raises(InputError, match="no unused fact fits slot 3"):
        reviser.versions(filled, 3)


@pytest.mark.parametrize(
    ("old", "openings"),
    [
        ('"We lost after all," said Lena Ashby on Monday.', ["Lena Ashby", "On Monday", ""]),
        ("The port shut in March after storms hit, the mayor said.", ["The mayor said", "After storms", "In March"]),
        ("The reservoirs in Miami are full.", ["", "", ""]),
    ],
)
def test_versions_start_in_turn_from_later_parts_of_the_sentence(old, openings):
    row = Row(Document(labels=["*"]), 0, sources=[[old]])
    assert [rewording_opening(row.fork(branch)) for branch in range(3)] == openings


@pytest.mark.parametrize(
    ("version", "flaws"),
    [
        ("Last year, the bank shut the Oslo bridge.", []),
        ("The bank closed the bridge last year.", ["leaves out Oslo"]),
        (f"{PAST[:-1]}, angering drivers whose trips grew longer.", ["says much that the old sentence does not"]),
        (PAST, ["only repeats the old sentence"]),
    ],
)
def test_a_version_must_differ_and_lose_nothing(version, flaws):
    assert rewording_flaws(version, PAST) == flaws


def test_a_version_need_not_keep_a_dateline():
    assert Slot("Past", f"OSLO (Reuters) - {PAST}", "given").gist == (PAST,)
