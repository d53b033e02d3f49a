"""What sctg is timed against, with no control at all: transformers' `generate`, and Ollama with 8-bit weights."""

import sys
from contextlib import contextmanager

import torch

from sctg.core.models import load_model, load_tokenizer
from sctg.core.store.storage import cache_folder


def request(headline):
    return [{"role": "user", "content": f"Write a long news article with this headline: {headline}"}]


def plain_generate(name, headlines, dtype="float32"):
    """A function that samples so many tokens for each headline, and returns how many that makes."""
    model, tokenizer = load_model("AutoModelForCausalLM", name, dtype=dtype), load_tokenizer(name)
    tokenizer.pad_token, tokenizer.split_special_tokens = tokenizer.eos_token, False
    texts = [
        tokenizer.apply_chat_template(request(headline), tokenize=False, add_generation_prompt=True)
        if tokenizer.chat_template
        else f"{headline}\n\n"
        for headline in headlines
    ]
    inputs = tokenizer(texts, padding=True, padding_side="left", return_tensors="pt")

    def run(length):
        model.generate(**inputs, do_sample=True, top_k=20, min_new_tokens=length, max_new_tokens=length)
        return len(headlines) * length

    return run


@contextmanager
def ollama_serving(name, parallel):
    """Yield a function that answers a headline with up to so many tokens, and returns how many it wrote.

    The server is private to this machine. Its q8_0 copy of the model is made once, and kept in sctg's cache folder.
    """
    import httpx
    from private_ollama import PrivateOllama

    home, model = cache_folder() / "ollama", name.rpartition("/")[2].lower()
    home.mkdir(parents=True, exist_ok=True)

    def answer(headline, length):
        options = {"num_predict": length, "num_thread": torch.get_num_threads(), "num_ctx": 512, "top_k": 20, "seed": 0}
        body = {"model": model, "messages": request(headline), "stream": False, "options": options}
        reply = httpx.post(f"http://{server.host}/api/chat", json=body, timeout=600, trust_env=False)
        return reply.raise_for_status().json()["eval_count"]

    with PrivateOllama(home, NUM_PARALLEL=parallel).serving() as server:
        server.create(model, name, "--quantize", "q8_0")
        yield answer


if __name__ == "__main__":  # from a cold start: the model, a headline, and the number of tokens
    plain_generate(sys.argv[1], [sys.argv[2]])(int(sys.argv[3]))
    print("done", flush=True)
