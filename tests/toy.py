"""A made-up corpus and tiny models trained on it, so that most tests need no download and take moments."""

import json
import random

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from sctg.core import Document
from sctg.core.models import load_tokenizer

WHO = ["council", "company", "union", "school", "court", "bank", "museum", "airline"]
WHAT = ["bridge", "plan", "factory", "budget", "station", "contract", "harbour", "library"]
WHERE = ["Oslo", "Lima", "Cairo", "Perth"]
FORMS = {
    "Past": ["The {who} closed the {what} in {where} last year.", "The {who} opened a {what} near {where} long ago."],
    "Opinion": [
        "Critics said the {what} was a poor idea for the {who}.",
        "Experts said the {who} was right about {where}.",
    ],
    "Future": ["The {who} will review the {what} in {where} next month.", "The {what} could cost the {who} more soon."],
    "Note": ["Picture of the {what} in {where}."],
}
CLASSES = ["contradiction", "neutral", "entailment"]
PLAN = ["Past", "Opinion", "Future", "Past", "Future"]


def corpus(count, seed=0):
    stream = random.Random(seed)

    def fill(form):
        return form.format(who=stream.choice(WHO), what=stream.choice(WHAT), where=stream.choice(WHERE))

    documents = []
    for number in range(count):
        labels = stream.choices(list(FORMS), [3, 3, 3, 1], k=stream.randint(4, 7))
        sentences = [fill(stream.choice(FORMS[label])) for label in labels]
        documents.append(Document(fill("{where} {who} weighs {what}"), labels, sentences, f"toy-{seed}-{number}"))
    return documents


def save_json(path, data):
    path.write_text(json.dumps(data), encoding="utf-8")
    return path


def build_models(root):
    texts = ["<|endoftext|>" + item.headline + "\n\n" + " ".join(item.texts) for item in corpus(400, seed=9)]
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator([text.removeprefix("<|endoftext|>").replace("\n\n", "\n") for text in texts], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, **dict.fromkeys(("bos_token", "eos_token", "pad_token"), "<|endoftext|>")
    )
    size, ids = len(tokenizer), {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    shape = {
        "vocab_size": size,
        "hidden_size": 48,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "intermediate_size": 64,
        "max_position_embeddings": 256,
    }
    torch.manual_seed(0)
    no_dropout = dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0)
    gpt2 = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=size, n_embd=48, n_layer=3, n_head=4, n_positions=256, **no_dropout, **ids)
    )
    stream = torch.tensor([token for text in texts for token in tokenizer.encode(text)])
    optimizer = torch.optim.Adam(gpt2.parameters(), 5e-3)
    for _ in range(200):
        batch = stream.unfold(0, 48, 1)[torch.randint(len(stream) - 48, [12])]
        gpt2(
            batch,
            labels=batch,
            position_ids=torch.randint(-40, 209, [12, 1]).clamp(min=0) + torch.arange(48),
            attention_mask=torch.ones_like(batch),
        ).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    classes = dict(enumerate(["past", "opinion", "future"]))
    built = {
        "gpt2": gpt2,
        "llama": transformers.LlamaForCausalLM(transformers.LlamaConfig(num_key_value_heads=2, **shape, **ids)),
        "bert": transformers.BertForSequenceClassification(
            transformers.BertConfig(id2label=classes, initializer_range=0.2, **shape)
        ),
    }
    for name, model in built.items():
        model.save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    built["bert"].config.id2label = dict(enumerate(CLASSES))
    built["bert"].config.label2id = {name: index for index, name in enumerate(CLASSES)}
    for part in built["bert"], tokenizer:
        part.save_pretrained(root / "entailment")
    build_chat_model(root / "chat")
    config = transformers.T5Config(
        vocab_size=32128, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(root / "t5")
    load_tokenizer("google-t5/t5-small").save_pretrained(root / "t5")


CHATML = (
    "{% for m in messages %}<|open|>{{ m.role }}\n{{ m.content }}<|close|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|open|>assistant\n{% endif %}"
)


def build_chat_model(folder, template=CHATML):
    """Random weights, and a tokenizer unlike the toy GPT-2's. Like Qwen's, it has ".\\n\\n" as one token."""
    backend = Tokenizer(models.BPE())
    pieces = pre_tokenizers.Split(Regex(r" ?\w+| ?[^\s\w]+\n*|\s+"), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([pieces, pre_tokenizers.ByteLevel(False, use_regex=False)])
    backend.decoder = decoders.ByteLevel()
    special, alphabet = ["<|end|>", "<|open|>", "<|close|>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=420, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(["\n\n".join(item.texts) for item in corpus(100)], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|end|>", chat_template=template
    )
    tokenizer.add_tokens(["<think>", "</think>"])
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=2048,
        initializer_range=0.2,
        eos_token_id=0,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
