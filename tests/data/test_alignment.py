import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import Document, InputError
from sctg.core.data.alignment import align, align_all, describe_lengths

PROMPTS = [Document("Port reopens", ["A", "B", "C"], id=1), Document("Mill closes", ["B", "A"], id="two")]


@given(st.integers(1, 8), st.lists(st.sampled_from(["One.", "Two.", None]), max_size=12))
def test_sentences_keep_their_places_and_none_is_lost(slots, sentences):
    aligned = align(Document("Port reopens", ["A"] * slots), Document(sentences=sentences))
    assert list(aligned.sentences[: len(sentences)]) == sentences[:slots]
    assert aligned.texts + aligned.extra["surplus"] == [text for text in sentences if text]
    assert len(aligned.texts) + len(aligned.extra["missing"]) == len(aligned.sentences) == slots


def test_documents_join_their_prompts_by_id_and_take_their_plans():
    theirs = [
        Document("Their title", ["X"] * 3, ["One.", "Two.", "Three."], "two", {"cost": 3, "surplus": 9}),
        Document(sentences=["Port Reopens", "Only."], id="1"),
    ]
    short, long = align_all(PROMPTS, theirs)
    assert (short.id, short.sentences, short.extra["missing"]) == (1, ("Only.", None, None), [1, 2])
    assert (long.headline, long.labels) == ("Mill closes", ("B", "A"))
    assert long.extra == {"cost": 3, "original_surplus": 9, "missing": [], "surplus": ["Three."]}
    assert describe_lengths([short, long]).startswith(
        "The documents have 2.0 sentences on average, and their plans 2.5"
    )


def test_a_prompt_with_no_document_misses_every_sentence():
    assert align_all(PROMPTS, [Document(sentences=["Only."], id=1)])[1].extra["missing"] == [0, 1]


def test_without_ids_the_headline_joins_them():
    (aligned,) = align_all([Document("Port reopens", ["A"])], [Document("Port reopens", sentences=["It did."])])
    assert aligned.sentences == ("It did.",)


@pytest.mark.parametrize(
    ("prompts", "theirs", "message"),
    [
        (PROMPTS, [Document(sentences=["One."], id="2")], "no prompt has this document's id"),
        (PROMPTS, [Document(id=1, extra={"output": "One."})], 'has "sentences" or "text"'),
        ([Document("No plan", id=1)], [Document(sentences=["One."], id=1)], "no plan to align"),
    ],
)
def test_what_cannot_be_aligned_is_refused(prompts, theirs, message):
    with pytest.raises(InputError, match=message):
        align_all(prompts, theirs)
