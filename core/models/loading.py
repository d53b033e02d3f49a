"""Loading pretrained models and tokenizers: safetensors only, and no remote code."""

from typing import Any

from sctg.core.errors import InputError
from sctg.core.store.hub import model_folder


def load_tokenizer(name: str) -> Any:
    """The model's tokenizer, which reads `<|endoftext|>` and its like in users' text as plain text."""
    return _load("AutoTokenizer", name, split_special_tokens=True)


def load_model(auto_class: str, name: str, **options: Any) -> Any:
    """A frozen model, in fp32 unless `dtype` is given, through one of transformers' `Auto…` classes."""
    options = {
        "dtype": "float32",
        **options,
        "use_safetensors": True,
        "use_kernels": False,
        "output_loading_info": True,
    }
    model, loaded = _load(auto_class, name, **options)
    if missing := sorted(key for key in loaded["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"model {name!r} is the wrong kind for this use ({auto_class}): it has no {missing[0]}")
    return model.eval().requires_grad_(False)


def _load(auto_class: str, name: str, **options: Any) -> Any:
    folder = model_folder(name)
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        config._attn_implementation = None  # a config can name a kernel to download
        for key in [key for key in options if hasattr(config, key) and key != "dtype"]:
            setattr(config, key, options.pop(key))
        loader = getattr(transformers, auto_class)
        return loader.from_pretrained(folder, config=config, trust_remote_code=False, **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"model {name!r} in {folder} cannot be loaded: {str(error).splitlines()[0]}") from None
