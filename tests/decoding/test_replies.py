import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from sctg.core.decoding.replies import first_sentence

SENTENCE = "Dr. Okafor paid $3.5 million at 8 p.m. on Feb. 9."
WRAPPINGS = [
    "{}",
    "  \n\n    {}\n",
    "Sure! Here is the next sentence: {}",
    "Sure, here's a rewritten version of the sentence:\n\n{}\n\nLet me know if you want more!",
    "Certainly! I'd be happy to help with that. {}",
    "Here is a news article about the strike:\n{}",
    'Here\'s the first sentence: "{}"',
    "Of course.\n\n> {}",
    "**Next sentence:** {}",
    "Sentence 3: {}",
    "Main Event: {}",
    "**{}**",
    "“{}”",
    "# Ferry strike\n\n{} The union agreed.",
    "**Ferry Strike Goes On**\n{}",
    "Ferries stop.\n\n{}",
    "1. {}\n2. The union agreed.",
    "- {}",
    "```text\n{}\n```",
    "---\n{}\n---",
    "<think>The user wants a sentence. Fine.</think>\n\n{}",
    "The user wants a sentence.\n</think>\n{}",
    "{}<|im_end|>\n<|im_start|>user",
    "{}\x1b\x00\ud800",
    "{}\r\n\r\n(Note: this is invented.)",
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_the_sentence_is_found_in_a_reply(wrapping):
    assert first_sentence(wrapping.format(SENTENCE), ["Ferries stop"], ["main event"]).text == SENTENCE


@pytest.mark.parametrize(
    "sentence",
    [
        '"We won," he said.',
        '"We won," he said, "and we will again."',
        "Of course, the union disagreed.",
        "Sure enough, the bridge fell.",
        "Here is where the river bends.",
        "Police said: Stay at home.",
        "The answer is simple: wages fell.",
        "Löfven visited 東京 for 2 * 3 days, with {x} and user_id_list.",
        "AT&T said that 3 < 5.",
        "The union said it would",
    ],
)
def test_prose_is_left_as_it_is(sentence):
    assert first_sentence(sentence).text == sentence


@pytest.mark.parametrize("reply", ["", " \n", "Sure!", "***", "<think>Let me see.", "Sure! Here is the sentence:"])
def test_a_reply_may_hold_no_sentence(reply):
    assert first_sentence(reply).text == ""


def test_a_line_that_is_no_prose_may_be_a_heading():
    assert first_sentence("# Ferries stop").text == "Ferries stop"
    assert first_sentence("Some ideas:\n1. Ferries stop\n2. Wages rise", prose=False).text == "Ferries stop"


@given(st.integers(0, 1000), st.sampled_from(WRAPPINGS))
def test_only_the_first_of_several_sentences_is_taken(seed, wrapping):
    first, second = toy.corpus(1, seed)[0].texts[:2]
    found = first_sentence(wrapping.format(f"{first} {second}"), ["Ferries stop"], ["Main Event"])
    assert (found.text, found.is_last) == (first, False)


@given(st.lists(st.text(max_size=8) | st.sampled_from(["\n", "---\n", "+++\n", "a: b\n", '"', "**", "# ", ". "])))
def test_any_reply_gives_one_clean_line(pieces):
    text = first_sentence("".join(pieces)).text
    assert text == " ".join(text.split())
