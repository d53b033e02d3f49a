"""What a metric returns for one document."""

from collections.abc import Iterable

from attrs import field, frozen


def _numbers(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, values))


def _optional_numbers(values: Iterable[float | None]) -> tuple[float | None, ...]:
    return tuple(None if value is None else float(value) for value in values)


@frozen
class Measure:
    sentences: tuple[float | None, ...] = field(converter=_optional_numbers)
    """A value per sentence, or `None` where there is none."""
    totals: tuple[float, ...] = field(converter=_numbers)
    """Numbers that add up over documents. `Metric.figure` turns any such sum into the figure."""
    verdicts: tuple[str, ...] = field(default=(), converter=tuple[str, ...])
    """The label that each sentence was judged to have, if the metric judges."""

    @classmethod
    def mean(cls, sentences: Iterable[float | None], verdicts: Iterable[str] = ()) -> "Measure":
        """For a metric whose figure is the mean over sentences."""
        values = list(sentences)
        known = [value for value in values if value is not None]
        return cls(values, (sum(known), len(known)), tuple(verdicts))
