"""Finding the sentence in a chat model's reply, among greetings, Markdown, echoes and further sentences."""

import re
from collections.abc import Collection, Iterator

from attrs import frozen

from sctg.core.data.markdown import markdown_prose
from sctg.core.limits import SENTENCE_CHARACTERS
from sctg.core.text.clean import plain
from sctg.core.text.phrasing import rough_words
from sctg.core.text.sentences import may_end, split_sentences

_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_SPECIAL_TOKEN = re.compile(r"<\|\w+\|>|</s>|<end_of_turn>")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FENCE_OR_RULE = re.compile(r"^[ \t]*(?:(?:```|~~~)\w*|[-+=*_]{3,})[ \t]*$|^[ \t]+", re.MULTILINE)
_TASK = r"(?:sentence|version|rewrite|continuation|response|answer|output|headline|title)"
_LEAD_IN = re.compile(
    r"(?:(?:Sure(?: thing)?|Certainly|Of course|Okay|OK|Absolutely|Alright|Got it|Understood)"
    r"(?:[.!]+(?: |$)|, (?=[Hh]ere\b|I can\b|I'd\b|I'll\b)))*"
    r"(?:I(?: can|'d be (?:happy|glad) to|'ll) help[^.!:]{0,40}[.!] ?)?"
    rf"(?:[Hh]ere(?: is|'s| are) [^.!?:]{{0,60}}\b{_TASK}s?\b[^.!?:]{{0,200}}[.:] ?|[Hh]ere (?:it is|you go)[.!:] ?)?"
    rf"(?:(?i:(?:the |my )?(?:(?:first|next|last|final|new|revised|rewritten) )?{_TASK}(?: \d+| is)?): ?)?"
)
_WRAPPED = re.compile(r'"([^"]+)"[.]?|"([^"]+)|\'(.+[.!?])\'')


@frozen
class Found:
    text: str
    is_last: bool
    """Whether nothing follows it, so that it may have been cut short."""


def first_sentence(reply: str, echoes: Collection[str] = (), roles: Collection[str] = (), prose: bool = True) -> Found:
    """The reply's first sentence that is not among the `echoes`. Its text is empty if the reply has none.

    The name of one of the `roles` is dropped from before a colon. With `prose`, a heading counts only if it is alone.
    """
    lines = [line for line in (_bare(line, roles) for line in _lines(reply)) if any(map(str.isalnum, line))]
    sentences = [
        (sentence, number < len(lines) and (line.endswith(":") or (prose and _is_heading(line))))
        for number, line in enumerate(lines, 1)
        for sentence in split_sentences(line)
    ]
    old = {rough_words(echo) for echo in echoes}
    body = [index for index, (_, is_heading) in enumerate(sentences) if not is_heading]
    if not body:
        return Found("", True)
    index = next((index for index in body if rough_words(sentences[index][0]) not in old), body[0])
    return Found(sentences[index][0][:SENTENCE_CHARACTERS], index == len(sentences) - 1)


def _lines(reply: str) -> Iterator[str]:
    """Without thinking or markup. A line that goes on in lower case was only wrapped."""
    text = _SPECIAL_TOKEN.split(_THINKING.sub("", reply))[0][: 4 * SENTENCE_CHARACTERS]
    title, paragraphs = markdown_prose(_FENCE_OR_RULE.sub("", _UNPRINTABLE.sub("", text)), "a reply")
    for paragraph in paragraphs or [title]:
        yield from map(plain, re.split(r"\n(?![a-z])", paragraph))


def _bare(line: str, roles: Collection[str]) -> str:
    """Without a lead-in, a role's name, or quotation marks around the whole."""
    line = _unwrapped(line)
    line = line[lead_in.end() :] if (lead_in := _LEAD_IN.match(line)) else line
    tag, colon, rest = line.partition(":")
    return _unwrapped(rest.strip() if colon and tag.casefold() in map(str.casefold, roles) else line)


def _unwrapped(line: str) -> str:
    return wrapped[wrapped.lastindex or 0].strip() if (wrapped := _WRAPPED.fullmatch(line)) else line


def _is_heading(line: str) -> bool:
    return not may_end(line) and len(split_sentences(line)) == 1
