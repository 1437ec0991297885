"""The exceptions."""

from __future__ import annotations


class Error(Exception):
    """Something that Sarek refused, or that failed. Its text is the whole report, with the source marked."""

    __module__ = "spoc"

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


class BadIndex(Error, IndexError):
    """An index that is out of bounds."""


class BadValue(Error, TypeError):
    """A value of Python's that Sarek cannot take."""

    def _render_traceback_(self) -> list[str]:
        return [f"error: {self}"]


def exception(report: str, is_bad_index: bool, is_interrupt: bool) -> BaseException:
    if not is_interrupt:
        return BadIndex(report) if is_bad_index else Error(report)
    interrupt = KeyboardInterrupt(report)
    vars(interrupt)["_render_traceback_"] = report.splitlines
    return interrupt
