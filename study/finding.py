"""The verdict in words: who leads, who cannot be told apart from the leader, and what the lead costs."""

from collections.abc import Iterator, Sequence

from sctg.study.results import Results, is_real
from sctg.study.statistics import FEWEST_PROMPTS
from sctg.study.tables import Item, counted, number, seconds, seconds_each, timings

_MOST_NAMED = 4
_NOTABLY_SLOWER = 1.5


def ranking(results: Results) -> list[Item]:
    """The pipelines that compete on the deciding metric, best first. Human text does not compete."""
    metric = results["ranked_by"]
    if metric is None:
        return []
    rivals = [item for item in results["pipelines"] if not item["human"] and value(item, metric) is not None]
    is_rising = results["metrics"][metric]["better"] == "lower"
    return sorted(rivals, key=lambda item: item["metrics"][metric]["value"], reverse=not is_rising)


def value(item: Item, metric: str) -> float | None:
    found: float | None = item["metrics"].get(metric, {}).get("value")
    return found


def finding(results: Results) -> list[str]:
    """The verdict's sentences. The first says who leads."""
    if results.get("untested"):
        return ["An earlier release made this run. Repeat `sctg compare` to have its differences tested."]
    metric, ranked = results["ranked_by"], ranking(results)
    if metric is None:
        return ["No pipeline leads, since none of these metrics is simply better when higher or lower."]
    human = [item for item in results["pipelines"] if item["human"] and value(item, metric) is not None]
    yardstick = [f"Human text scores {number(value(item, metric))}." for item in human[:1]]
    if not ranked:
        return [f"No generated text has a figure for {metric}.", *yardstick]
    leader, others = ranked[0], ranked[1:]
    figure = f"{number(value(leader, metric))} over {counted(leader['metrics'][metric]['prompts'], 'prompt')}"
    if not others:
        return [
            f"{_names([leader])} scores {figure} on {metric}, with no other pipeline to set against it.",
            *yardstick,
        ]
    gaps = {item["name"]: item["metrics"][metric]["from_best"] for item in others}
    untested = [item for item in others if gaps[item["name"]]["p"] is None]
    behind = [item for item in others if is_real(gaps[item["name"]])]
    level = [item for item in others if item not in untested and item not in behind]
    opening = f"{_names([leader])} has the best {metric}, {figure}"
    if len(untested) == len(others):
        return [f"{opening}, but that could be chance: a test needs {FEWEST_PROMPTS} prompts or more.", *yardstick]
    if len(behind) == len(others):
        sentences = [f"{opening}, and is clearly ahead of {_scored(behind, metric)}."]
    else:
        sentences = [f"{opening}, but cannot be told apart from {_scored(level, metric)}." if level else f"{opening}."]
        sentences += [f"It is clearly ahead of {_scored(behind, metric)}."] if behind else []
        sentences += [f"It shares too few prompts with {_names(untested)} for a test."] if untested else []
    return [*sentences, *_costs(results, leader, others), *yardstick]


def _costs(results: Results, leader: Item, others: Sequence[Item]) -> Iterator[str]:
    losses = []
    tested = {name: found for name, found in leader["metrics"].items() if name != results["ranked_by"]}
    for metric, found in tested.items():
        if is_real(found.get("from_best")):
            best = next(item for item in results["pipelines"] if item["metrics"].get(metric, {}).get("best"))
            figures = f"{number(found['value'])} against {number(value(best, metric))} for {_names([best])}"
            losses.append(f"{metric} ({figures})")
    if losses:
        yield f"In return, it is clearly worse on {_listed(losses)}."
    elif any("best" in found for found in tested.values()):
        yield "On no other metric is it clearly worse than the best."
    times = [(time, item) for item in others if (time := seconds_each(item)) is not None]
    if (own := seconds_each(leader)) is not None and times:
        least, fastest = min(times, key=lambda pair: pair[0])
        if own > _NOTABLY_SLOWER * least:
            caveat = " (timed in separate runs)" if len(timings(results)) > 1 else ""
            yield f"It takes {seconds(own)} s a document, against {seconds(least)} s for {_names([fastest])}{caveat}."


def _names(items: Sequence[Item]) -> str:
    return _listed([f"“{item['name']}”" for item in items])


def _scored(items: Sequence[Item], metric: str) -> str:
    return _listed([f"{_names([item])} ({number(value(item, metric))})" for item in items])


def _listed(parts: list[str]) -> str:
    if len(parts) > _MOST_NAMED + 1:
        parts = [*parts[:_MOST_NAMED], f"{len(parts) - _MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
