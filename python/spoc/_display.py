"""Showing what Sarek prints and draws: in a notebook if there is one, and otherwise as text."""

from __future__ import annotations

import base64
import sys
from typing import Any

# As in the spoc kernel. More would only slow the browser down.
MOST_TEXT_BYTES = 1 << 20
MOST_DISPLAYS = 200

Picture = tuple[bytes, int, int]


def has_a_notebook() -> bool:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel")


class Outputs:
    """Those of one cell or call."""

    def __init__(self) -> None:
        self.is_rich = has_a_notebook()
        self.text_bytes = self.displays = 0
        # The displays that a later one replaces: each plot by its number, and the progress.
        self.places: dict[int | str, Any] = {}

    def _write(self, stream: Any, text: str) -> None:
        room = max(0, MOST_TEXT_BYTES - self.text_bytes) if self.is_rich else len(text)
        self.text_bytes += len(text)
        if room:
            stream.write(text[:room])

    def printed(self, text: str) -> None:
        self._write(sys.stdout, text)

    def warned(self, text: str) -> None:
        self._write(sys.stderr, text + "\n")

    def display(self, text: str, html: str | None, picture: Picture | None, place: int | str | None) -> None:
        bundle, metadata = {"text/plain": text} | ({"text/html": html} if html else {}), {}
        if picture:
            bundle["image/png"] = base64.b64encode(picture[0]).decode()
            metadata["image/png"] = {"width": picture[1], "height": picture[2], "alt": text}
        self._show(bundle, metadata, place)

    def _show(self, bundle: dict[str, str], metadata: dict[str, Any], place: int | str | None) -> None:
        if not self.is_rich:
            return self.printed(bundle["text/plain"] + "\n")
        if place in self.places:
            self.places[place].update(bundle, raw=True, metadata=metadata)
            return
        self.displays += 1
        if self.displays <= MOST_DISPLAYS:
            options = {} if place is None else {"display_id": True}
            shown = sys.modules["IPython"].display.display(bundle, raw=True, metadata=metadata, **options)
            self.places.update({} if place is None else {place: shown})

    def progress(self, seconds: int, activity: str) -> None:
        if self.is_rich:
            self.display(f"as of {seconds} s: {activity}", None, None, "progress")

    def finish(self) -> None:
        if progress := self.places.pop("progress", None):
            progress.update({"text/plain": ""}, raw=True)
        limits = (self.text_bytes, MOST_TEXT_BYTES, "bytes of text"), (self.displays, MOST_DISPLAYS, "displays")
        for made, most, what in limits:
            if self.is_rich and made > most:
                sys.stderr.write(f"\n… {made - most} more {what} are not shown: a cell shows at most {most}\n")


class Collected(Outputs):
    """Keeps the last display in place of showing it."""

    def _show(self, bundle: dict[str, str], metadata: dict[str, Any], place: int | str | None) -> None:
        self.bundle = bundle

    def progress(self, seconds: int, activity: str) -> None:
        pass
