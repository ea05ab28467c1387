"""A rectangle of pixels."""

from collections.abc import Iterator
from typing import NamedTuple


class Window(NamedTuple):
    """Rows and columns, each with an explicit start and stop. It indexes an array as it is."""

    rows: slice
    columns: slice

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Window":
        """The window that holds every pixel of this shape."""
        return cls(slice(0, shape[0]), slice(0, shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def corner(self) -> tuple[int, int]:
        """The first row and column."""
        return self.rows.start, self.columns.start

    @property
    def is_empty(self) -> bool:
        """Whether it holds no pixel."""
        return min(self.shape) <= 0

    def grow(self, margin: tuple[int, int]) -> "Window":
        """With so many more rows and columns on both sides."""
        pairs = zip(self, margin, strict=True)
        return Window(*(slice(span.start - more, span.stop + more) for span, more in pairs))

    def middle(self, rows: int, columns: int) -> "Window":
        """At most so many rows and columns, around the centre."""
        top = self.rows.start + (self.shape[0] - rows) // 2
        left = self.columns.start + (self.shape[1] - columns) // 2
        return Window.whole((rows, columns)).move((top, left)).intersect(self)

    def move(self, offset: tuple[int, int]) -> "Window":
        """The same size, so many rows down and columns to the right."""
        pairs = zip(self, offset, strict=True)
        return Window(*(slice(span.start + step, span.stop + step) for span, step in pairs))

    def relative_to(self, frame: "Window") -> "Window":
        """The same pixels, counted from the corner of a frame."""
        return self.move((-frame.rows.start, -frame.columns.start))

    def intersect(self, other: "Window") -> "Window":
        """What both hold. It may be empty, but is never reversed."""
        return Window(*map(_shared, self, other))

    def blocks(self, side: int) -> Iterator["Window"]:
        """Squares that cover this window row by row, cut at its far edges."""
        for top in range(self.rows.start, self.rows.stop, side):
            for left in range(self.columns.start, self.columns.stop, side):
                yield Window(slice(top, top + side), slice(left, left + side)).intersect(self)


def _shared(a: slice, b: slice) -> slice:
    start = max(a.start, b.start)
    return slice(start, max(start, min(a.stop, b.stop)))
