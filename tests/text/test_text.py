import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core.text.clean import plain, tidy, without_dateline
from sctg.core.text.flaws import finished, is_flawed, is_junk
from sctg.core.text.sentences import is_whole, split_sentences

PROSE = st.lists(
    st.sampled_from(
        ["Dr.", "U.S.", "the", "Talks", "3.5", "end.", '"Yes."', "why?", "\n", "\n\n", "é", "J.", "(it)", "9."]
    )
).map(" ".join)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Okafor paid $3.5 million at 8 p.m. on Feb. 9."],
        ["They met in the U.S.", "Talks failed."],
        ["The U.S. Senate and the U.S. Trade Representative met John F. Kennedy in St. Louis."],
        ["It opens at 8 p.m. Monday.", "Acme Inc. said so.", "It is run by Acme Inc.", "The doors are red."],
        ['"Is it over?" he asked.', '"No."', "She left!", "(Nobody followed.)", "2019 was worse."],
        ["Löfven spoke.", "東京 listened."],
    ],
)
def test_sentence_ends(sentences):
    assert split_sentences(" ".join(sentences)) == sentences
    assert all(map(is_whole, sentences))


def test_wrapped_lines_join_and_paragraphs_split():
    assert split_sentences("A heading\r\n\r\nIt was\r\nlate. Mr.\nLee left.") == [
        "A heading",
        "It was late.",
        "Mr. Lee left.",
    ]


@given(PROSE | st.text())
def test_splitting_loses_nothing_and_is_final(text):
    sentences = split_sentences(text)
    assert " ".join(sentences).split() == text.split()
    assert all(split_sentences(sentence) == [sentence] for sentence in sentences)


@given(st.text())
def test_tidying_twice_changes_nothing(text):
    assert tidy(tidy(text)) == tidy(text)
    assert plain(plain(text)) == plain(text)


@pytest.mark.parametrize(
    "dateline", ["PARIS (Agency) - ", "NEW YORK, May 3 (Some News Agency) -- ", "WASHINGTON — ", "(Agency) - "]
)
def test_datelines_go(dateline):
    assert without_dateline(dateline + "It rained.") == "It rained."


@pytest.mark.parametrize("text", ["NATO (the alliance) met.", "IBM said it rained.", "U.S.-led forces left."])
def test_ordinary_openings_stay(text):
    assert without_dateline(text) == text
    assert not is_junk(text)


def test_finishing_closes_quotations_and_cut_sentences():
    assert finished(" “We are sorry.") == '"We are sorry."'
    assert finished("It rained and,\ufffd") == "It rained and."


@pytest.mark.parametrize(
    "text",
    [
        "Yes.",
        "Click here to see the whole story.",
        "It rained a lot. Then it stopped.",
        "It is a plan for a plan for a plan for a plan.",
        "The port closed on Monday morning again.",
    ],
)
def test_flaws(text):
    earlier = ["The port closed on Monday morning."]
    assert is_flawed(text, earlier)
    assert not is_flawed("The port will open again in May.", earlier)
