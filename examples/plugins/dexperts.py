"""DExperts (Liu et al., 2021): add the difference between an expert's logits and an anti-expert's."""

from attrs import frozen

from sctg.core import Context, ModelName, Step, TokenGenerator


@frozen
class Dexperts(TokenGenerator):
    """logits + α · (expert − anti-expert). All three models must share a tokenizer."""

    steers = False
    expert: ModelName = "openai-community/gpt2"
    anti_expert: ModelName = "distilbert/distilgpt2"
    alpha: float = 0.5

    def needs(self, context: Context):
        return [*context.lm_needs, self.expert, self.anti_expert]

    def next_logits(self, step: Step):
        expert = step.second_logits("expert", step.context.language_model(self.expert))
        anti_expert = step.second_logits("anti-expert", step.context.language_model(self.anti_expert))
        return step.logits + self.alpha * (expert - anti_expert)
