"""The errors that users see, as one line with no traceback."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Remedy:
    """A setting that gets the user past an error. Each interface names it in its own way."""

    keyword: str  # as the Python functions take it
    advice: str  # with {} where the setting is named: "{} replaces it"
    is_switch: bool = False  # whether it is only on or off
    others: tuple[str, ...] = ()  # the keywords for any further {} in the advice

    @property
    def option(self) -> str:
        return f"--{self.keyword.replace('_', '-')}"


OVERWRITE = Remedy("overwrite", "{} replaces it", is_switch=True)

ALLOW_MISMATCH = Remedy("allow_mismatch", "{} goes on, and marks the result", is_switch=True)


class InputError(ValueError):
    """A file or parameter cannot be used.

    `problem` names it, what was expected and what came. `remedy` is the way out, if a setting
    offers one: the command line words it as an option, and a dock shows it as a control.
    """

    def __init__(self, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(problem)
        self.remedy = remedy

    @property
    def problem(self) -> str:
        return self.args[0]

    def worded(self, name: Callable[[Remedy], str] = lambda remedy: remedy.option) -> str:
        """The problem and its remedy, whose setting is called as `name` says."""
        if self.remedy is None:
            return self.problem
        others = (replace(self.remedy, keyword=keyword) for keyword in self.remedy.others)
        return f"{self.problem}; {self.remedy.advice.format(name(self.remedy), *map(name, others))}"

    def __str__(self) -> str:
        return self.worded(lambda r: f"{r.keyword}{'=True' * r.is_switch} ({r.option})")


class UnstatedError(InputError):
    """A file leaves something open that the user can state, so the viewer can ask for it.

    `questions` maps keywords of `read` to their possible answers, or to () for a free number.
    """

    def __init__(
        self,
        problem: str,
        questions: Mapping[str, Sequence[str]] | None = None,
        remedy: Remedy | None = None,
    ) -> None:
        super().__init__(problem, remedy)
        self.questions = dict(questions or {})


class Cancelled(Exception):
    """The user stopped the work."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put a file, row or case in front of the message of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        if not error.problem.startswith((f"{subject}: ", f"{subject} ")):
            error.args = (f"{subject}: {error.problem}",)
        raise
