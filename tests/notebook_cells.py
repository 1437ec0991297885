"""Reads the notebooks, and the exercises in them."""

from dataclasses import dataclass
from itertools import pairwise

import nbformat
from harness import ROOT

BLANK = "  (* Your code here. *)\n  ()\n"
BARRIER = "block_barrier ()"


@dataclass
class Exercise:
    cell: nbformat.NotebookNode
    solution: str

    def answered(self, body):
        return self.cell.source.replace(BLANK, body)


def read(name):
    return nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4)


def exercises(notebook):
    """Each cell with a blank, and the solution in the cell that follows it."""
    return [
        Exercise(cell, following.source.split("```")[1].removeprefix("ocaml\n"))
        for cell, following in pairwise(notebook.cells)
        if BLANK in cell.source
    ]


def solved(notebook):
    """Puts each exercise's solution in its blank."""
    for exercise in exercises(notebook):
        exercise.cell.source = exercise.answered(exercise.solution)
    return notebook
