"""Finished texts from elsewhere, laid against the plans that they were meant to follow.

The rule: sentence k answers label k. It never looks at what a sentence says, so no judge can flatter the result.
"""

from collections.abc import Sequence
from statistics import fmean

from attrs import evolve

from sctg.core.data.documents import Document, with_ids
from sctg.core.errors import InputError
from sctg.core.text.words import words


def align(prompt: Document, finished: Document) -> Document:
    """The prompt, with the finished text's sentences in its plan's slots.

    Slots that are left empty hold `None`, and are listed in `"missing"`. Sentences past the plan's end go in
    `"surplus"`. A first sentence that only repeats the headline is a title, and takes no slot.
    """
    sentences, slots = list(finished.sentences), len(prompt.labels)
    if sentences and (title := words(prompt.headline)) and words(sentences[0] or "") == title:
        del sentences[0]
    placed = (sentences + [None] * slots)[:slots]
    added = {
        "missing": [index for index, sentence in enumerate(placed) if sentence is None],
        "surplus": [sentence for sentence in sentences[slots:] if sentence is not None],
    }
    own = {
        f"original_{key}" if key in added else key: value for key, value in {**prompt.extra, **finished.extra}.items()
    }
    return evolve(prompt, sentences=placed, extra=own | added, origin=finished.origin or prompt.origin)


def align_all(prompts: Sequence[Document], finished: Sequence[Document]) -> list[Document]:
    """A document for each prompt, joined by id. A prompt that has no finished text is missing every sentence."""
    asked = {str(prompt.id): prompt for prompt in with_ids(require_plans(prompts))}
    given = {str(document.id): document for document in with_ids(finished)}
    unanswered = [key for key in asked if key not in given]
    strays = [document for key, document in given.items() if key not in asked]
    if unanswered and strays:  # more likely a slip in the ids than a system that wrote nothing
        raise InputError(
            f"{strays[0].place}: no prompt has this document's id, and no document has the id {unanswered[0]!r}. "
            'Give each document the "id" of its prompt, with an empty "text" where nothing was written'
        )
    if finished and not any(document.texts for document in finished):
        raise InputError(f'{finished[0].place}: no document in the file has "sentences" or "text"')
    return [align(prompt, given.get(key, Document())) for key, prompt in asked.items()]


def require_plans(prompts: Sequence[Document]) -> Sequence[Document]:
    """The prompts, if each has a plan. One that is sampled here could not have been followed elsewhere."""
    for prompt in prompts:
        if not prompt.labels:
            raise InputError(f'{prompt.place}: no "labels", so there is no plan to align a finished text with')
    return prompts


def describe_lengths(aligned: Sequence[Document]) -> str:
    """How the texts' lengths compare with their plans', in a sentence."""
    missing, surplus = (sum(len(document.extra[key]) for document in aligned) for key in ("missing", "surplus"))
    planned = fmean(len(document.labels) for document in aligned)
    return (
        f"The documents have {planned + (surplus - missing) / len(aligned):.1f} sentences on average, and their plans "
        f"{planned:.1f}. Missing, and counted as misses: {missing}. Past the plan's end, and not scored: {surplus}."
    )
