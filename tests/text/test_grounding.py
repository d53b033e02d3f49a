import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core.text.grounding import covers, departures, note_flaws
from sctg.core.text.names import new_names
from sctg.core.text.particulars import dates, figures, quotations


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("$2m", "two million dollars"),
        ("£1.5bn", "1,500 million pounds"),
        ("7%", "seven per cent"),
        ("3,000", "three thousand"),
        ("23 frogs", "Twenty-three frogs"),
        ("200m race", "200 metre race"),
        ("1,000,000", "a million"),
        ("3rd", "third"),
        ("$4.1B", "$4.1 billion"),
        ("up .5", "up 0.5"),
        ("2024-03-05", "March 5, 2024"),
    ],
)
def test_a_figure_is_the_same_however_it_is_spelled(one, other):
    assert figures(one) == figures(other) != set()


@given(st.integers(0, 10**12))
def test_separators_do_not_change_a_figure(number):
    assert figures(f"{number:,} people") == figures(f"some {number}.") != figures(f"{number + 1}")


@given(st.text(st.sampled_from("ab AB\"'.,1$-"), max_size=40) | st.text(max_size=40))
def test_no_text_departs_from_itself(text):
    assert departures(text, [text]) == []


def test_dates_and_quotations_are_found():
    assert dates("On Tues., Sept. 3, and again next week, it may rain") == {"Tuesday", "September", "next week"}
    assert quotations("Quill's crews' view: “No deal”, or 'not yet'") == ["No deal", "not yet"]


@pytest.mark.parametrize(
    ("note", "sentence", "flaw"),
    [
        ("shares down 6%", "Shares fell by 16%.", "brings in the figure 16"),
        ("loss of $210 million", "The loss was $210 billion.", "brings in the figure 210,000,000,000"),
        ("cost £40", "It cost $40.", "brings in the figure $"),
        ("commuters stranded", "Thousands of commuters were stranded.", "brings in the figure thousands"),
        ("strike began Monday", "The strike began on Tuesday.", "brings in the date 'Tuesday'"),
        ("offer rejected last week", "The offer was rejected last month.", "brings in the date 'last month'"),
        ('Quill: "We had no choice"', '"We had no option," said Quill.', "misquotes: 'We had no option,'"),
        ("Oduya: cuts overdue", 'Oduya called the cuts "overdue".', "misquotes: 'overdue'"),
        ("forest not protected", "The forest is protected.", "drops a negation"),
        ("forest protected", "The forest isn't protected.", "adds a negation"),
        ("talks to resume Thursday", "Talks resumed on Thursday.", "puts the future in the past"),
        ("bank will close branches", "The bank has closed branches.", "puts the future in the past"),
        ("bank closed branches", "The bank will close branches.", "puts the past or present in the future"),
        ("mill closed", "The mill is closing.", "puts the past in the present"),
        ("mill is empty", "The mill was empty.", "puts the present in the past"),
        ("shares down 6%", "Shares rose by 6%.", "reverses a rise or a fall"),
        ("350 jobs could go", "Some 350 jobs will go.", "states as certain what is not"),
        ("homes evacuated", "Homes were evacuated, according to officials.", "credits someone with saying it"),
    ],
)
def test_a_departure_from_the_source_is_named(note, sentence, flaw):
    assert departures(sentence, [note]) == [flaw]


@pytest.mark.parametrize(
    ("note", "sentence"),
    [
        ("talks to resume thurs", "Talks are set to resume on Thursday."),
        ("forest not protected", "The forest is unprotected."),
        ("school won't reopen before May 12", "The school will not reopen before May 12."),
        ("fire gutted mill; no injuries", "A fire gutted the mill, but no injuries were reported."),
        ("Dara Quill: “We had no choice”", '"We had no choice," said Dara Quill.'),
        ("won prize for novel Salt Orchard", 'She won the prize for her novel "Salt Orchard."'),
        ("7 in 10 bank online", "Seven in ten bank online."),
        ("flights diverted due to fog", "Flights were diverted because of the fog."),
        ("report due in March", "The report is expected in March."),
        ("ceo quit fri, 3pm", "The CEO quit on Friday at 3 p.m."),
        ("US, UK signed $4B pact", "The U.S. and the U.K. signed a $4 billion pact."),
        ("1 ferry still running", "One ferry is still running."),
    ],
)
def test_a_faithful_sentence_passes(note, sentence):
    assert departures(sentence, [note]) + note_flaws(sentence, [note], []) == []


@pytest.mark.parametrize(
    ("sentence", "flaw"),
    [
        ("Crews in Averil rejected a pay offer last week.", "leaves out 2, %"),
        ("Crews rejected a 2% pay offer last week.", "leaves out Averil"),
        ("Averil had 2% last week.", "leaves out much of its fact"),
        ("Crews in Averil rejected 2% pay offer last week.", "is only its note with a full stop"),
        (
            "Crews in Averil rejected a 2% pay offer last week, sparking bitter protests.",
            "adds to its fact: sparking, bitter, protests",
        ),
    ],
)
def test_a_sentence_is_its_note_in_prose_no_more_and_no_less(sentence, flaw):
    (found,) = note_flaws(sentence, ["crews in Averil rejected 2% pay offer last week"], [])
    assert sorted(found) == sorted(flaw)


def test_a_fact_that_is_a_sentence_already_may_stand():
    assert note_flaws("The crews rejected the offer.", ["The crews rejected the offer."], []) == []


def test_a_sentence_covers_a_note_only_with_all_its_particulars():
    note = "1998: nine-day strike on same route"
    assert covers("In 1998 a strike shut the same route for 9 days.", note)
    assert not covers("In 2011 a strike shut the same route for 9 days.", note)


def test_places_count_as_names_when_asked():
    assert new_names("It opened in France on Monday.", []) == []
    assert new_names("It opened in France on Monday.", [], places=True) == ["France"]
