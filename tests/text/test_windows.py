import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core.models import load_tokenizer
from sctg.core.text import token_windows


@pytest.fixture(scope="module", params=["FacebookAI/roberta-base", "openai-community/gpt2", "google-t5/t5-small"])
def tokenizer(request):
    return load_tokenizer(request.param)


@given(text=st.text(max_size=60), limit=st.integers(3, 40))
def test_windows_hold_every_token_once_between_the_tokenizers_marks(tokenizer, text, limit):
    whole, bare = tokenizer.encode(text), tokenizer.encode(text, add_special_tokens=False)
    marks = tokenizer.encode("")
    opening, closing = marks[:-1], marks[-1:]
    windows = [window["input_ids"] for window in token_windows(tokenizer, [text], limit)[0]]
    inner = [ids[len(opening) : len(ids) - len(closing)] for ids in windows]
    assert windows == [opening + ids + closing for ids in inner]
    assert [token for ids in inner for token in ids] == bare
    assert max(map(len, windows)) <= limit
    assert (windows == [whole]) == (len(whole) <= limit)
