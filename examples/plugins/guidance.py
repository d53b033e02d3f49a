"""Classifier-free guidance (Sanchez et al., 2023): push away from what the model would write with no instruction."""

from attrs import evolve, frozen

from sctg.core import ANY, Row, Step, TokenGenerator


@frozen
class Guidance(TokenGenerator):
    """log p(token | prompt) + (scale − 1) · (that − log p(token | the prompt with no headline and no roles))."""

    steers = False
    scale: float = 1.5

    def next_logits(self, step: Step):
        def bare_prompt(row: Row) -> list[int]:
            bare = evolve(row.document, headline="", labels=[ANY] * len(row.plan))
            return self.prompt(evolve(row, document=bare), step.context)

        guided, bare = step.logits.log_softmax(-1), step.second_logits("bare", prompt=bare_prompt).log_softmax(-1)
        return bare + self.scale * (guided - bare)
