import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import InputError, read_documents
from sctg.core.data.facts import read_facts
from sctg.core.data.prose import parse_prose

HEADLINES = ["Storm hits U.S.", "Teachers vote to strike", "Who pays? Nobody knows"]


@pytest.mark.parametrize(
    ("name", "headline", "sentences"),
    [
        ("front-matter.md", "Library extends its hours", ["The library will now close at nine.", "Staff voted for the new rota in March.", "Later closing on weekdays", "A quiet room upstairs"]),
        ("wrapped-no-title.txt", "", ["The ferry company said on Monday that it had hired Captain Orla Venn to run the route.", "She starts in May."]),
        ("citation-after-stop.txt", "", ["The mill opened in 1871.[3]", "It burned down twice.[4][5]", "Nobody rebuilt it.6", "Sheep graze there now."]),
        ("company-bracket.txt", "", ["The lease binds Tarn Orchards Ltd. (“Owner”) and Vello Storage Inc. (“Customer”) for six years."]),
        ("numbered-list.txt", "", ["The board set two goals.", "Repair the roof before winter.", "Hire another caretaker."]),
        ("lowercase-abbreviation.txt", "", ["Yields are plotted in fig. 4 and listed in vol. 2 on pp. 18-20."]),
        ("pretty-printed.json", "Bridge reopens", ["The bridge reopened on Monday."]),
    ],
)  # fmt: skip
def test_files_as_they_are_published(samples, name, headline, sentences):
    (document,) = read_documents(samples / name)
    assert (document.headline, document.texts) == (headline, sentences)


@pytest.mark.parametrize(
    ("top", "headline"),
    [
        ("Port shuts\n", "Port shuts"),
        ("\ufeff\r\nPort shuts\r\n==========\r\n", "Port shuts"),
        ("Why did the port shut?\n\n", "Why did the port shut?"),
        ("Storm hits U.S.\n\n", "Storm hits U.S."),
        ("Port shuts after a week of storms along the coast, as\nships wait\n\n", "Port shuts after a week of storms along the coast, as ships wait"),
        ("Port shuts after a whole week of storms along the northern coast\n", "Port shuts after a whole week of storms along the northern coast"),
        ("The port opened in 1871.[3]\n\n", ""),
        ("Dear neighbours,\n\n", ""),
    ],
)  # fmt: skip
def test_a_first_line_that_is_no_sentence_is_the_headline(top, headline):
    document = parse_prose(top + "It shut. Ships waited.")
    assert (document.headline, document.texts[-2:]) == (headline, ["It shut.", "Ships waited."])


def test_a_first_line_that_could_be_a_headline_gets_a_notice(samples, capsys):
    read_documents(samples / "wrapped-no-title.txt")
    assert "If it is a headline, put an empty line under it" in capsys.readouterr().err


@given(st.integers(50, 100), st.sampled_from(["", "Ferry gets a captain\n\n"]))
def test_wrapping_changes_nothing(width, top):
    text = (
        "The ferry company said on Monday that it had hired Captain Orla Venn of the National Health Service on Feb. 9. "
        "She starts in May - or so The Times says - at a wage of 30. Nobody at Acme Inc. would say more."
    )
    assert parse_prose(top + textwrap.fill(text, width)) == parse_prose(top + text)


@pytest.mark.parametrize(
    "top", ["# Port *shuts*\n", "Port shuts\n===\n", '+++\ntitle = "Port shuts"\n+++\n# Other\n', "Port shuts\n\n"]
)
def test_markdown_leaves_only_its_prose(top):
    body = (
        "It `shut` on ~~Sunday~~ Monday &amp; <b>stayed</b> so.[^1] ![A crane](crane.png)\n\n## Later\n\n"
        "```\ncode. Here.\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n<!-- draft -->\n\n> Ships\n> waited.\n\n"
        "1. Call us\n2. [x] Wait\n\n[^1]: A note.\n"
    )
    document = parse_prose(top + body, markdown=True)
    assert document.headline == "Port shuts"
    assert document.texts == ["It shut on Monday & stayed so.", "Ships waited.", "Call us", "Wait"]


@given(st.text("ab A.#-*>`[]1\n\t!?:", max_size=40), st.booleans())
def test_any_text_is_read_or_refused(text, markdown):
    try:
        document = parse_prose(text, markdown)
    except InputError as error:
        assert "front matter" in str(error)
    else:
        assert markdown or "".join([document.headline, *document.texts]).count("A") == text.count("A")


@pytest.mark.parametrize("form", ["{}\n", "{}\r\n\r\n", "- {}\n", "1. {}\n"])
def test_lines_given_as_prompts_are_headlines(read, form):
    prompts = read("a.txt", "".join(map(form.format, HEADLINES)), prompts=True)
    assert [(prompt.headline, prompt.sentences) for prompt in prompts] == [(headline, ()) for headline in HEADLINES]


@pytest.mark.parametrize("text", ["Port shuts\n\nIt shut.\nShips waited.\n", "It shut. Ships waited.\n"])
def test_an_article_given_as_prompts_is_one(read, text):
    (prompt,) = read("a.txt", text, prompts=True)
    assert prompt.texts == ["It shut.", "Ships waited."]


@pytest.mark.parametrize(
    "text",
    ["Port shuts.\nShips wait.\n", "Port shuts\nShips wait.\nStorm ends\n", "# Ideas\n- Port shuts\n- Ships wait"],
)
def test_prompts_that_could_be_either_are_refused(read, text):
    with pytest.raises(InputError, match="or one article"):
        read("a.txt", text, prompts=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.txt", "3.5% raise\n-4 degrees on Feb. 9\n"),
        ("f.txt", "\ufeff# Notes\r\n\r\n• 3.5%  raise\r\n\r\n- [ ] -4 degrees\r\n  on Feb. 9\r\n- \r\n"),
        ("f.md", "1. 3.5% raise\n2) -4 degrees on Feb. 9"),
        ("f.txt", '[\n "3.5% raise",\n "-4 degrees on Feb. 9"\n]'),
    ],
)
def test_facts_as_people_type_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_facts(tmp_path / name) == ("3.5% raise", "-4 degrees on Feb. 9")


@pytest.mark.parametrize(("text", "message"), [("\n- \n", "holds no facts"), ('["a", 1]', "list of strings")])
def test_bad_facts_are_refused(tmp_path, text, message):
    (tmp_path / "f.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_facts(tmp_path / "f.txt")
