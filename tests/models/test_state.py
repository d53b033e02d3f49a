import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from sctg.core import DecodeState, InputError
from sctg.core.decoding.loop import top_tokens
from sctg.core.models import attention, load_model, load_tokenizer
from sctg.plugins.layouts.plain import PlainText


def uncached(lm, *sequences):
    return torch.stack([lm.module(torch.tensor([tokens])).logits[0, -1] for tokens in sequences])


def close(one, other):
    torch.testing.assert_close(one, other, atol=1e-4, rtol=1e-4)


def test_cached_and_batched_equals_uncached_and_alone(lm):
    short, long = (
        PlainText(lm).headline_tokens("Storm hits"),
        PlainText(lm).headline_tokens("council weighs plan " * 10),
    )
    state = DecodeState(lm, 2, layers=[1, 2])
    close(state.sync({"short": short, "long": long}), uncached(lm, short, long))
    close(state.step([300, 301]), uncached(lm, [*short, 300], [*long, 301]))
    close(state.hidden("short"), lm.hidden_states([*short, 300], [1, 2]))


def test_rewinding_forking_pausing_and_freeing_rows(lm):
    state, one, other = DecodeState(lm, 3), list(range(260, 280)), list(range(300, 309))
    state.sync({"a": one, "b": other})
    edited = [*one[:5], 333, 334]
    close(state.sync({"a": edited, "b": other}), uncached(lm, edited, other))
    state.fork("b", "c")
    close(state.sync({"c": [*other, 270]}), uncached(lm, [*other, 270]))
    state.keep({"a", "b"})
    close(
        state.sync({"b": [*other, 271], "d": [0], "a": [*edited, 272]}),
        uncached(lm, [*other, 271], [0], [*edited, 272]),
    )
    close(state.surprisals("a", one, 4), lm.surprisals([one], [4])[0])


@pytest.mark.parametrize("family", ["gpt2", "llama", "qwen3", "gpt_neox", "opt", "gptj", "gpt_neo", "diffllama"])
def test_any_history_of_forks_and_edits_gives_what_transformers_does(model_of, family):
    lm, chance = model_of(family), random.Random(0)
    reference = load_model("AutoModelForCausalLM", lm.name)
    state, rows = DecodeState(lm, 5, layers=[2]), {0: [0, *range(300, 350)]}
    state.sync(rows)
    for _ in range(40):
        source, key = chance.choice(list(rows)), chance.randrange(5)
        if chance.random() < 0.7:
            state.fork(source, key)
        rows[key] = rows[source][: chance.choice([1, 40, 150, 150, 150])]
        running = chance.sample(list(rows), chance.randint(1, len(rows)))
        for name in running:
            rows[name] = rows[name][:200] + chance.choices([260, 261], k=chance.choice([0, 1, 1, 3, 12, 40]))
        for name, logits in zip(running, state.sync({name: rows[name] for name in running}), strict=True):
            expected = reference(torch.tensor([rows[name]]), output_hidden_states=True)
            close(logits, expected.logits[0, -1])
            close(state.hidden(name), expected.hidden_states[2][0])
        rows = {name: tokens for name, tokens in rows.items() if name in running or chance.random() < 0.8}
        rows = {name: tokens for name, tokens in rows.items() if name in state.keys}
        state.keep(rows)
    assert lm.shares_attention == (family not in ("gpt_neo", "diffllama"))


def test_the_attention_of_a_gpu_gives_the_same(lm, monkeypatch):
    monkeypatch.setattr("sctg.core.models.passes.InPlace", attention.Gathering)
    state, rows = DecodeState(lm, 4), {key: list(range(260 + key, 280 + 40 * key)) for key in range(3)}
    close(state.sync(rows), uncached(lm, *rows.values()))
    state.fork(2, 3)
    rows = {key: [*state.tokens(key), 400 + key] for key in range(4)}
    close(state.sync(rows), uncached(lm, *rows.values()))


def tokens_read(lm):
    """A list that gets the number of tokens in each pass."""
    counts = []
    lm.module.get_input_embeddings().register_forward_hook(lambda _, inputs, __: counts.append(inputs[0].numel()))
    return counts


def test_forks_hold_and_read_their_prefix_once(lm):
    state, prompt, counts = DecodeState(lm, 4), list(range(260, 360)), tokens_read(lm)
    state.hold(0, prompt[:50])
    for key in (1, 2, 3):
        state.fork(0, key)
    state.sync(dict.fromkeys(range(4), prompt))
    state.step([400, 401, 402, 403])
    assert counts == [50, 50, 4]
    assert len({slot for row in state._cache.rows.values() for slot in row.slots}) == 104


def test_a_row_that_has_not_changed_is_not_stepped_again(lm):
    state, rows = DecodeState(lm, 3, layers=[1]), {key: [0, 300 + key] for key in range(3)}
    state.sync(rows)
    expected, counts = uncached(lm, rows[2], [0, 300, 9]), tokens_read(lm)
    state.sync({2: rows[2], 0: rows[0]})
    close(state.sync({2: rows[2], 0: [0, 300, 9]}), expected)
    close(state.last_hidden, torch.stack([state.hidden(2)[-1], state.hidden(0)[-1]]))
    assert counts == [1]


def test_documents_read_a_common_start_once_and_their_own_parts_together(lm):
    start, counts = list(range(260, 360)), tokens_read(lm)
    DecodeState(lm, 3).sync({key: start + [400 + key] * 11 for key in range(3)})
    assert counts == [100 + 3 * 11]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_right_guess_saves_a_pass_and_no_guess_changes_a_result(lm, precision, monkeypatch):
    monkeypatch.setattr("sctg.core.models.cache._ROOM", 0)  # so that slots are collected and used again
    guessing, plain = (DecodeState(lm, 1, precision, layers=[2]) for _ in range(2))
    passes, append = [], guessing._runner.append
    monkeypatch.setattr(guessing._runner, "append", lambda *given: passes.append(1) or append(*given))
    chance, tokens, hits = random.Random(0), [0, 300], 0
    while len(tokens) <= lm.context and len(tokens) < 80:
        hits += guessing.is_guessed(tokens)
        close(guessing.sync({0: tokens}, chance.sample(range(260, 266), 3)), plain.sync({0: tokens}))
        close(guessing.last_hidden, plain.last_hidden)
        close(guessing.hidden(0), plain.hidden(0))
        tokens = [*tokens, chance.randrange(260, 266)]
    assert hits > 10 and len(passes) == len(tokens) - 2 - hits


def test_nothing_is_guessed_past_the_context(lm):
    tokens = [300] * lm.context
    close(DecodeState(lm, 1).sync({0: tokens}, [301]), uncached(lm, tokens))


def test_a_state_without_logits_runs_no_higher_block(lm):
    tokens, ran = list(range(260, 280)), []
    expected = lm.hidden_states(tokens, [1, 2])
    lm.module.get_output_embeddings().register_forward_hook(lambda module, *_: ran.append(module))
    state = DecodeState(lm, 1, layers=[1, 2], logits=False)
    assert state.sync({0: tokens}).shape == (1, 0)
    close(state.hidden(0), expected)
    assert (2, "keys") not in state._cache.buffers
    assert not ran


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_threads_can_share_a_model(lm, precision):
    def run(layer):
        state = DecodeState(lm, 1, precision, layers=[layer], logits=layer > 1)
        state.sync({0: [0, 300 + layer]})
        for token in range(260, 290):
            state.step([token])
        return state.hidden(0)

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(run, [1, 2, 3]))
    assert all(map(torch.equal, together, map(run, [1, 2, 3])))


def test_the_cache_grows(lm, monkeypatch):
    monkeypatch.setattr("sctg.core.models.cache._ROOM", 0)
    state, tokens = DecodeState(lm, 1, layers=[1]), list(range(260, 340))
    state.sync({0: tokens[:8]})
    close(state.sync({0: tokens}), uncached(lm, tokens))


def test_the_differentiable_step_has_true_gradients_and_leaves_the_cache_alone(lm):
    state, rows = DecodeState(lm, 2, layers=[2]), {"a": list(range(260, 270)), "b": [0, 300]}
    plain = state.sync(rows).clone()
    changes = state.no_changes([1, 2], window=4)
    logits, hidden = state.perturbed(changes)
    close(logits, plain)
    close(hidden, state.last_hidden)
    values = changes[1][1]
    (gradient,) = torch.autograd.grad(logits[:, 7].sum(), values)
    with torch.no_grad():
        values += 0.01 * gradient / gradient.norm()
        rise = state.perturbed(changes)[0][:, 7].sum() - plain[:, 7].sum()
    assert float(rise) == pytest.approx(0.01 * float(gradient.norm()), rel=0.05)
    close(state.step([280, 281]), uncached(lm, [*rows["a"], 280], [*rows["b"], 281]))


def test_top_tokens_is_topk():
    logits = torch.randn(3, 50_257, generator=torch.Generator().manual_seed(0))
    logits[0, -1] = 9
    assert all(map(torch.equal, top_tokens(logits, 200), logits.topk(200)))


@pytest.mark.parametrize("family", ["rwkv", "mamba", "bloom"])
def test_a_model_that_cannot_use_the_cache_is_refused(world, make, tmp_path, family):
    tokenizer = load_tokenizer(str(world.root / "gpt2"))
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), hidden_size=16, num_hidden_layers=2)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot be stepped from a key-value cache"):
        make(generator="naive", model={"name": str(tmp_path)}).generate("Oslo", ["Past"])
