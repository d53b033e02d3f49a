from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import read_documents
from sctg.core.text.clean import plain, tidy, without_dateline, without_outlet
from sctg.core.text.language import is_english
from sctg.core.text.lines import LIST_MARK, is_rule
from sctg.core.text.sentences import is_whole, sentence_spans, split_sentences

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


@pytest.mark.parametrize(
    ("corpus", "share"), [("csabstruct", 0.973), ("news-discourse", 0.892), ("lfqa-discourse", 0.864)]
)
def test_the_corporas_own_sentences_are_recovered(shared, corpus, share):
    recovered = []
    for document in read_documents(shared / corpus / "validation.jsonl"):
        found = set(split_sentences(" ".join(document.texts)))
        recovered += [sentence in found for sentence in document.texts]
    assert sum(recovered) / len(recovered) >= share


def test_wrapped_lines_join_and_paragraphs_split():
    assert split_sentences("A heading\r\n\r\nIt was\r\nlate. Mr.\nLee left.") == [
        "A heading",
        "It was late.",
        "Mr. Lee left.",
    ]


@given(PROSE | st.text())
def test_splitting_drops_only_list_marks_and_is_final(text):
    spans = list(sentence_spans(text))
    for (_, end), (start, _) in pairwise([(0, 0), *spans, (len(text), len(text))]):
        assert end <= start
        assert all(
            not line.strip() or is_rule(line) or LIST_MARK.fullmatch(line) for line in text[end:start].splitlines()
        )
    sentences = [sentence for sentence in split_sentences(text) if not LIST_MARK.match(sentence)]
    assert all(split_sentences(sentence) in ([sentence], []) for sentence in sentences)


@given(st.text())
def test_tidying_twice_changes_nothing(text):
    assert tidy(tidy(text)) == tidy(text)
    assert plain(plain(text)) == plain(text)


@pytest.mark.parametrize(
    "dateline",
    [
        "PARIS (Agency) - ",
        "NEW YORK, May 3 (Some News Agency) -- ",
        "WASHINGTON — ",
        "(Agency) - ",
        "ELK RIVER, Minn. (AP) — ",
        "TAMPA, Fla. – ",
    ],
)
def test_datelines_go(dateline):
    assert without_dateline(dateline + "It rained.") == "It rained."


@pytest.mark.parametrize(
    "text",
    [
        "NATO (the alliance) met.",
        "IBM said it rained.",
        "U.S.-led forces left.",
        "U.S.–China talks resumed.",
        "PARIS–Berlin trains run again.",
        "NATO — Europe's shield — met.",
        "PARIS — Europe's jewel — is full.",
        "WARNING: Do not stir.",
        "NASA (National Aeronautics) - Europe's partner - agreed.",
        "(Optional) - Add salt.",
        "HIV: A cure is near.",
    ],
)
def test_ordinary_openings_stay(text):
    assert without_dateline(text) == text


@pytest.mark.parametrize(
    "headline",
    [
        "COVID-19 cases rise",
        "Cup final - Harbour Town Win Again",
        "SARS-CoV-2 spreads",
        "NATO-led force leaves",
        "Tax cut will fail - Blair",
        "Ask | Answer",
    ],
)
def test_headlines_keep_their_own_words(headline):
    assert without_outlet(headline) == headline
    assert without_outlet(f"UPDATE 2-{headline} - Xinhua | English.news.cn") == headline


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Port shuts", True),
        ("", True),
        ("Löfven met José de la Peña in 東京 at the café.", True),
        ("We bound α, β and γ by ε.", True),
        ("Whisk eggs. Add crème fraîche. Serve warm.", True),
        ("港口周一因暴风雨关闭。", False),
        ("Порт закрыли в понедельник.", False),
        ("Der Hafen wurde am Montag wegen des Sturms geschlossen und ist noch nicht offen.", False),
        ("El puerto cerró el lunes por la tormenta y los barcos esperan.", False),
    ],
)
def test_only_what_is_plainly_foreign_is_not_english(text, expected):
    assert is_english(text) is expected


def test_lists_and_headings_end_sentences_but_a_wrapped_date_does_not():
    text = "What to bring\nYou need:\n- a coat\n- boots that\n  fit\n\nWe leave on Feb.\n9. It opened. [3] It shut."
    assert split_sentences(text) == [
        "What to bring",
        "You need:",
        "a coat",
        "boots that fit",
        "We leave on Feb. 9.",
        "It opened. [3]",
        "It shut.",
    ]
