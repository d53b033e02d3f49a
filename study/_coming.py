"""Stand-ins until core has these."""

from typing import Any

from sctg.core import errors

ServerError: Any = getattr(errors, "ServerError", type("ServerError", (Exception,), {"finished": ()}))


def better_of(metric: Any) -> Any:
    known = {"label-accuracy": "higher", "perplexity": "lower", "topicality": "higher", "sentence-length": "human"}
    return getattr(metric, "better", known.get(metric.use))


def revealed(spec: Any) -> Any:
    return spec.to_json(reveal=True) if "reveal" in spec.to_json.__code__.co_varnames else spec.to_json()
