import pytest
import torch
import transformers

from sctg.core.models import LanguageModel, load_tokenizer

_SHAPE = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "max_position_embeddings": 256}
_OPTIONS = {
    "gptj": {"rotary_dim": 4},
    "gpt_neo": {"attention_types": [[["global", "local", "global"], 1]]},
    "diffllama": {"intermediate_size": 32, "num_key_value_heads": 4},
    "qwen3": {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 16},
    "gpt_neox": {"intermediate_size": 32},
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 32},
}


@pytest.fixture(scope="session")
def model_of(world, tmp_path_factory):
    """A fresh `LanguageModel` of a family. Those that the toy world lacks are random, and stored in bf16."""
    root = tmp_path_factory.mktemp("families")

    def load(family):
        folder = (world.root if family in ("gpt2", "llama") else root) / family
        if not folder.exists():
            tokenizer = load_tokenizer(str(world.root / "gpt2"))
            options = _SHAPE | _OPTIONS[family] | {"vocab_size": len(tokenizer), "initializer_range": 0.2}
            torch.manual_seed(0)
            module = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **options))
            module.bfloat16().save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        return LanguageModel(str(folder))

    return load


@pytest.fixture(params=["gpt2", "llama"])
def lm(request, model_of):
    return model_of(request.param)
