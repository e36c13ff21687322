"""The exceptions that irt raises on purpose."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from irt.location import Location


class Error(Exception):
    """A failure that one message explains: where it is, and why."""

    def __init__(self, cause: str, location: Location | str | None = None) -> None:
        super().__init__(cause, location)
        self.cause = cause
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


class InputError(Error):
    """A file or array cannot be read, or is not a valid model."""


class UsageError(Error):
    """A pass, option or argument does not exist or does not fit."""


class UnsupportedError(Error):
    """A valid model holds something that the target cannot express."""


class UnknownWeightError(Error):
    """The values of a missing or elided weight were needed."""


class RuleError(Error):
    """A rule or pass is at fault: it raised, gave the wrong type, or never converged."""


class CheckError(Error):
    """Values changed by more than the passes promise, or the check proved nothing."""


class Decline(Error):
    """A rule, view or builder does not apply to the op at hand. The cause is shown by `--explain`."""


class InvalidOp(Error):
    """The operands or attributes given to a vocabulary op do not fit it."""


def require(condition: object, otherwise: str) -> None:
    """Decline the op at hand, for the reason `otherwise`, unless `condition` holds."""
    if not condition:
        raise Decline(otherwise)


def nearest_name(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The one of `known` that `name` may be a misspelling of. With a `cutoff` of 1, only `name` itself is."""
    import difflib

    return next(iter(difflib.get_close_matches(name, sorted(known), 1, cutoff)), None)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt `name`: it suggests the nearest of `known`, or else lists them."""
    choices = sorted(known)
    if nearest := nearest_name(name, choices):
        return UsageError(f"unknown {kind} '{name}'; did you mean '{nearest}'?")
    advice = f"choose from {', '.join(choices)}" if choices else "there is none"
    return UsageError(f"unknown {kind} '{name}'; {advice}")


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise `unknown_name` for the first of `names` that is not `known`."""
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)


def describe(error: Exception) -> str:
    """The cause of an error of irt's own, or the kind and message of any other."""
    return error.cause if isinstance(error, Error) else f"{type(error).__name__}: {error}"
