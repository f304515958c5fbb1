"""What Toolrack must reach, and what it aims for. The parts report here, and the run ends with the verdict."""

from dataclasses import dataclass

from .rounds import table


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    must: float
    goal: float
    unit: str
    is_ceiling: bool

    def meets(self, limit: float) -> bool:
        return self.value <= limit if self.is_ceiling else self.value >= limit


REPORTED: list[Target] = []


def at_least(name: str, value: float, must: float, goal: float, unit: str = "×") -> None:
    REPORTED.append(Target(name, value, must, goal, unit, is_ceiling=False))


def at_most(name: str, value: float, must: float, goal: float, unit: str = "×") -> None:
    REPORTED.append(Target(name, value, must, goal, unit, is_ceiling=True))


def conclude() -> None:
    def cell(target: Target, limit: float) -> str:
        return f"{limit:g}{target.unit}{'' if target.meets(limit) else ', **missed**'}" if limit else ""

    if REPORTED:
        rows = [[it.name, f"{it.value:.3g}{it.unit}", cell(it, it.must), cell(it, it.goal)] for it in REPORTED]
        table("Targets", ["Measure", "Result", "Must", "Goal"], rows)
    if missed := [it.name for it in REPORTED if not it.meets(it.must)]:
        raise SystemExit(f"missed: {'; '.join(missed)}")
