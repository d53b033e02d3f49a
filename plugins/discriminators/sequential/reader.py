"""How the `sequential` discriminator sees a token: its reader's state *before* it, and its own embedding.

Neither needs the token to be run through the language model, so scoring 200 candidates costs no extra pass.
"""

from collections.abc import Sequence

import torch

from sctg.core import Document, InputError
from sctg.core.models import at_precision
from sctg.core.store import digest
from sctg.core.tagging import Encoded
from sctg.plugins.layouts.plain import PlainText


class LanguageModelReader:
    """`layers` of `(0,)` means the previous token's embedding, and runs no model at all."""

    def __init__(self, text: PlainText, layers: Sequence[int], context: bool, precision: str = "fp32") -> None:
        self.text, self.layers, self.context = text, sorted(set(layers)), context
        self.lm = lm = text.lm
        if self.layers != [0] and not 1 <= self.layers[0] <= self.layers[-1] <= len(lm.blocks):
            raise InputError(f"layers must be 0 alone, or from 1 to {len(lm.blocks)} for {lm.name}")
        self.precision = precision if context and self.layers != [0] else "fp32"
        self.identity = digest("causal", lm.identity, self.layers, context, self.precision, text.primer)
        self.embeddings = lm.embeddings
        self.vocabulary = lm.vocabulary

    def read(self, documents: Sequence[Document]) -> list[Encoded]:
        return [self._read(document) for document in documents]

    def _read(self, document: Document) -> Encoded:
        lm = self.lm
        if self.context:
            passes = list(self.text.passes(document.headline, document.texts))
            headline = len(self.text.headline_tokens(document.headline)) - 1
        else:
            alone = [self.text.sentence_tokens(text, 1) for text in document.texts]
            passes, headline = [([lm.start_token, *tokens], [len(tokens)]) for tokens in alone], 0
        ids, states, lengths = [], [], [headline]
        for index, (tokens, sizes) in enumerate(passes):
            new = sum(sizes) if index else len(tokens) - 1
            before = (
                lm.embeddings[tokens[:-1]]
                if self.layers == [0]
                else lm.hidden_states(tokens[:-1], self.layers, at_precision(lm, self.precision))
            )
            ids += tokens[-new:]
            states.append(before[-new:])
            lengths += sizes
        return Encoded(torch.tensor(ids), torch.cat(states), torch.tensor(lengths))
