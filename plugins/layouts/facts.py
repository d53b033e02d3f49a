"""What the `instruct` layout says when sentences must keep to a source: facts, or the sentence that they replace."""

from sctg.core import Context, Row, plain
from sctg.plugins.layouts.wording import instruction, with_article


def fact_briefing(row: Row, context: Context) -> str:
    return f"You write {with_article(context.schema.genre)} from notes, one sentence at a time. Add nothing to them."


def fact_turn(row: Row, index: int, context: Context) -> str:
    return f"{instruction(row.plan[index], context)} Say only this: {' '.join(map(plain, row.sources[index]))}"
