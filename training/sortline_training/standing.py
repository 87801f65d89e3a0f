"""How far a stage of training has come."""

from dataclasses import dataclass, field

COOL_DOWN_SHARE = 0.7  # the rate falls to zero over this last share of the budget
_SMOOTHING = 0.02
_CLOSE = 1.25  # times the teacher's loss; the cool-down alone closes such a gap
_CURVE_POINTS = 200


@dataclass
class Standing:
    share: float = 0.0  # of the budget
    spent_s: float = 0.0
    steps: int = 0
    pictures: int = 0
    taught_steps: int = 0
    loss: float = 0.0  # against the labels, smoothed
    teacher_loss: float = 0.0  # on the same pictures, if the teacher may leave
    curve: list[tuple[int, float]] = field(default_factory=list)  # pictures and loss

    @property
    def teacher_leads(self) -> bool:
        """A teacher doubles the cost of a step, and passes on its own confusions."""
        behind = self.steps < 1 / _SMOOTHING or self.loss > _CLOSE * self.teacher_loss
        return self.taught_steps == self.steps and behind and self.share < 1 - COOL_DOWN_SHARE

    def count(self, pictures: int, loss: float, teacher_loss: float | None) -> None:
        self.steps += 1
        self.pictures += pictures
        smoothing = max(_SMOOTHING, 1 / self.steps)
        self.loss += smoothing * (loss - self.loss)
        if teacher_loss is not None:
            self.taught_steps += 1
            self.teacher_loss += smoothing * (teacher_loss - self.teacher_loss)
        if self.share * _CURVE_POINTS >= len(self.curve):
            self.curve.append((self.pictures, self.loss))

    def summary(self) -> str:
        return f"{self.pictures} pictures, loss {self.loss:.3f}"
