"""A cheap test for text that is plainly not English."""

import re
import unicodedata


def _word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_ENGLISH = _word_set(
    "the and of to that with for from this these those it its is are was were be been has have had would will not but "
    "they he she we you his her their our at by on in as which who what when said than or can"
)
_FOREIGN = _word_set(
    "el la los las del una que por para con se su sus y es está fue pero más como "  # Spanish
    "le les des du un une est et dans pour sur avec qui pas au aux ont été ce cette il elle ne sont de "  # French
    "der die das den dem und ist nicht ein eine einen mit von zu auf für sich im wird sind auch wurde nach "  # German
    "di della delle dei gli che non è sono nel alla ha "  # Italian
    "da dos em um uma não foi na ao são "  # Portuguese
    "het een van en niet op voor zijn dat te werd "  # Dutch
    "och att det som på är av inte og er til ikke har "  # Swedish, Danish, Norwegian
    "się nie jest że w z je ve bir bu için ile ja ei oli az egy hogy și în cu "  # Polish, Czech, Turkish and others
    "yang dan ini itu dengan untuk của và là không"  # Indonesian, Vietnamese
)


def is_english(text: str) -> bool:
    """False only for text that is plainly in another language. Names, figures and short quotations do not count."""
    sample = unicodedata.normalize("NFC", text[:5_000])
    letters = [character for character in sample if character.isalpha()]
    other_scripts = sum(not unicodedata.name(letter, "").startswith("LATIN") for letter in letters if letter > "z")
    if 2 * other_scripts > len(letters):
        return False
    lower_case = [word for word in re.findall(r"[^\W\d_]+", sample) if word.islower()]
    foreign = {word for word in lower_case if word in _FOREIGN or not word.isascii()}
    english = _ENGLISH.intersection(re.findall(r"\w+", sample.lower()))
    return len(foreign) < 3 or len(foreign) <= 2 * len(english)
