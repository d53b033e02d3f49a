import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import Schema
from sctg.core.text.flaws import Junk, finished, flaws, is_chat_talk
from sctg.core.text.names import new_names

NEWS, ABSTRACT = (Schema.load(name).junk for name in ("van-dijk", "abstract"))
EARLIER = ["The port closed on Monday morning, according to a harbour statement."]


def test_finishing_closes_quotations_and_cut_sentences():
    assert finished(" “We are sorry.") == '"We are sorry."'
    assert finished("It rained and,\ufffd") == "It rained and."


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("Yes.", "is not one whole sentence"),
        ("It rained a lot. Then it stopped.", "is not one whole sentence"),
        ("Click here to see the whole story.", "holds a caption, link or other junk"),
        ("It is a plan for a plan for a plan for a plan.", "loops"),
        ("The port closed on Monday morning again.", "repeats another sentence"),
        ("Two more ships will wait outside until it is safe, according to a harbour statement.", "ends as another sentence does"),
    ],
)  # fmt: skip
def test_each_flaw_is_named(text, flaw):
    assert flaws(text, EARLIER, NEWS) == [flaw]


@pytest.mark.parametrize("text", ["NATO (the alliance) met in May.", "The port is READY to open again."])
def test_ordinary_sentences_have_no_flaws(text):
    assert flaws(text, EARLIER, NEWS) == []


@pytest.mark.parametrize("text", ["This article is about parsing.", "The error is < 5% when k = 3."])
def test_junk_is_a_schemas_own(text):
    assert NEWS.is_in(text)
    assert not ABSTRACT.is_in(text)


@given(st.text(max_size=5), st.text(min_size=1, max_size=8).filter(lambda phrase: phrase[0] != "^"))
def test_a_schemas_junk_is_text_and_never_a_pattern(characters, phrase):
    junk = Junk(characters, [phrase])
    assert junk.is_in(f"a {phrase} b")
    assert all(junk.is_in(character) for character in characters)


def test_chat_talk():
    assert all(map(is_chat_talk, ["Sure, the port closed.", "Next sentence: it closed.", "Here is a sentence on it."]))
    assert not any(map(is_chat_talk, ["Surely it will close.", 'He said: "It is shut."', "Here are two reasons."]))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Officials in Oslo said on Monday that Okafor's port was shut.", []),
        ('"We are sorry," Jane Roe told Reuters.', ["Jane", "Roe", "Reuters"]),
        ("Microsoft denied it.", ["Microsoft"]),
        ("Flooded roads and 東京 stayed shut.", []),
    ],
)
def test_new_names(text, names):
    assert new_names(text, ["Okafor closes port"]) == names
