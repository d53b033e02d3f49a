"""What sctg is timed against, with no control at all: transformers' `generate`, and Ollama with 8-bit weights."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from sctg.core.models import load_model, load_tokenizer
from sctg.core.store.hub import model_folder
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

    home, model = cache_folder() / "ollama", name.rpartition("/")[2].lower()
    home.mkdir(parents=True, exist_ok=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"HOST": host, "MODELS": str(home / "models"), "NO_CLOUD": "1", "NUM_PARALLEL": str(parallel)}
    env = {"PATH": os.environ["PATH"], "HOME": str(home)} | {f"OLLAMA_{key}": text for key, text in settings.items()}

    def succeeds(*arguments):
        return not subprocess.run(["ollama", *arguments], env=env, capture_output=True, check=False).returncode

    def answer(headline, length):
        options = {"num_predict": length, "num_thread": torch.get_num_threads(), "num_ctx": 512, "top_k": 20, "seed": 0}
        body = {"model": model, "messages": request(headline), "stream": False, "options": options}
        reply = httpx.post(f"http://{host}/api/chat", json=body, timeout=600, trust_env=False)
        return reply.raise_for_status().json()["eval_count"]

    with (home / "log").open("w") as log:
        server = psutil.Popen(["ollama", "serve"], env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while not succeeds("list"):
            assert server.poll() is None and time.monotonic() < deadline, f"see {home / 'log'}"
            time.sleep(0.1)
        if not succeeds("show", model):
            with tempfile.TemporaryDirectory() as scratch:
                source = shutil.copytree(model_folder(name), Path(scratch) / "source")
                (source / "Modelfile").write_text("FROM .\n")
                subprocess.run(["ollama", "create", model, "-q", "q8_0"], env=env, cwd=source, check=True)
        yield answer
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


if __name__ == "__main__":  # from a cold start: the model, a headline, and the number of tokens
    plain_generate(sys.argv[1], [sys.argv[2]])(int(sys.argv[3]))
    print("done", flush=True)
