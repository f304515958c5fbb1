"""Interleaved rounds, and the tables that report them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import TypeVar

from .before import Before

Subject = TypeVar("Subject")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Plan:
    rounds: int
    seconds: int
    before: Before | None = None

    def shortened(self) -> "Plan":
        """For measures that take minutes."""
        return replace(self, rounds=min(self.rounds, 3))

    def interleave(self, subjects: Sequence[Subject], measure: Callable[[Subject], Result]) -> list[list[Result]]:
        """Each subject's results. Every round measures all of them, so drift hits them alike."""
        results: list[list[Result]] = [[] for _ in subjects]
        for _ in range(self.rounds):
            for own, subject in zip(results, subjects, strict=True):
                own.append(measure(subject))
        return results


def ratio(ours: Iterable[float], theirs: Iterable[float]) -> float:
    """The median of each round's ratio."""
    return median(a / b for a, b in zip(ours, theirs, strict=True))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
