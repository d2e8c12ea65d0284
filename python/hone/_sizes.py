"""Chooses the sizes to compile for, from the shapes that a session has met.

An axis that has had one size is fixed at it, which gives the quickest code. One that has had several ranges
from 1 to the power of two at or above twice the largest, so each later miss makes its range at least four
times as long.

    met (1, 12)               batch=1, length=12
    then (1, 20)              batch=1, length=1..64
    then (3, 70)              batch=1..8, length=1..256
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hone._library import Shape
from hone._options import spell_dim

Shapes = tuple[Shape, ...]  # One for each input.


class InputSizes:
    """The inputs that a caller passes, and which of their axes no option has bound."""

    def __init__(self, inputs: Sequence[dict[str, Any]], options: Mapping[str, Any]) -> None:
        shapes = options.get("shape", {})
        self._names = [port["name"] for port in inputs]
        self._bound: dict[str, tuple[int, int]] = {}
        new_names: dict[str, str] = {}
        for port in inputs:
            # What `shape` puts in a name's place holds for that name in the other inputs too.
            for own, size in zip(port["shape"] or (), shapes.get(port["name"], ()), strict=False):
                if isinstance(own, str) and not isinstance(size, str):
                    self._bound[own] = (size, size)
                elif isinstance(own, str) and own not in options.get("dim", {}):
                    new_names.setdefault(own, size)
        self._declared: list[list[Any] | None] = [
            list(shapes[port["name"]])
            if port["name"] in shapes
            else port["shape"] and [new_names.get(own, own) for own in port["shape"]]
            for port in inputs
        ]
        for name, sizes in options.get("dim", {}).items():
            match = re.match(r"(\d+)(?:\.\.(\d+))?", spell_dim(sizes))
            if not match:
                raise ValueError(
                    f"dim: {name} takes a size, a pair (min, max) or the text of --dim, not {sizes!r}"
                )
            self._bound[name] = (int(match[1]), int(match[2] or match[1]))

    def are_bound(self) -> bool:
        return all(shape is not None and not any(map(self._is_free, shape)) for shape in self._declared)

    def check(self, shapes: Shapes) -> None:
        """Refuses shapes that no library for these inputs could take."""
        for name, declared, shape in zip(self._names, self._declared, shapes, strict=True):
            if declared is None or (not declared and shape == (1,)):
                continue
            fixed = (
                own == size or own is None or isinstance(own, str)
                for own, size in zip(declared, shape, strict=False)
            )
            if len(declared) != len(shape) or not all(fixed):
                raise ValueError(f"input {name} must have the shape {declared}, not {list(shape)}")
            for own, size in zip(declared, shape, strict=True):
                least, most = self._bound.get(own, (size, size))
                if not least <= size <= most:
                    raise ValueError(
                        f"input {name} has {own} = {size}, and the session is for {least}..{most}"
                    )

    def sizes_of(self, met: Sequence[Shapes]) -> tuple[dict[str, list[int]], dict[str, list[int | str]]]:
        """Each free dimension's size in each of these, and a `shape` for inputs whose axes need new names.

        The last is the one to run now, and those of other ranks are left out.
        """
        met = [shapes for shapes in met if list(map(len, shapes)) == list(map(len, met[-1]))]
        histories: dict[str, list[int]] = {}
        renamed: dict[str, list[int | str]] = {}
        for index, (name, declared) in enumerate(zip(self._names, self._declared, strict=True)):
            extents: list[Any] = [None] * len(met[-1][index]) if declared is None else list(declared)
            has_unnamed = None in extents  # Then `shape` must spell each name, and a comma would split it.
            for axis, own in enumerate(extents):
                if not self._is_free(own):
                    continue
                history = [shapes[index][axis] for shapes in met]
                # Exporters give one name, such as "?", to axes that differ.
                if (
                    own is None
                    or (has_unnamed and "," in own)
                    or histories.setdefault(own, history) != history
                ):
                    extents[axis] = f"in{index}_{axis}"
                    histories[extents[axis]] = history
            if extents != declared:
                renamed[name] = extents
        return histories, renamed

    def _is_free(self, extent: Any) -> bool:
        return extent is None or (isinstance(extent, str) and extent not in self._bound)


def ways_to_cover(shapes: Shapes, libraries: Sequence[list[Shapes]]) -> list[list[Shapes]]:
    """What a new library might be compiled for, given what each old one was. The most comes first.

    That is everything so far, then what the most similar library has, and then the new shapes alone.
    """

    def axes_that_would_vary(met: list[Shapes]) -> int:
        flat = [[size for shape in own for size in shape] for own in (*met, shapes)]
        return sum(len(set(sizes)) > 1 for sizes in itertools.zip_longest(*flat))

    everything = [own for met in libraries for own in met]
    ways = []
    for earlier in (everything, min(libraries, key=axes_that_would_vary, default=[]), []):
        if (way := [*sorted(set(earlier) - {shapes}), shapes]) not in ways:
            ways.append(way)
    return ways


def range_for(sizes: list[int]) -> tuple[int, int]:
    if min(sizes) == max(sizes):
        return sizes[0], sizes[0]
    return min(1, *sizes), 1 << (2 * max(sizes) - 1).bit_length()
