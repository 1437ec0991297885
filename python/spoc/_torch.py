"""PyTorch operators that are made of Sarek functions.

They are all the one operator `spoc::call`, whose first argument says which function to call, and whose second says
where the tensors and the numbers go. So `torch.compile` sees a single opaque step, and needs no break in its graph.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._python_dispatch import _disable_current_modes

from ._errors import BadValue, Error
from ._native import Function

TENSOR, INTEGER, FLOAT, TRUTH = "tifb"
# By a key that is never used again, since PyTorch keeps compiled graphs on disk.
FUNCTIONS: dict[str, Function] = {}
GRADIENTS: dict[str, str] = {}


def call(key: str, kinds: str, tensors: Sequence[Any], integers: Sequence[int], floats: Sequence[float]) -> list[Any]:
    """`kinds` has a letter for each argument, and brackets around those of a tuple."""
    sources = {TENSOR: iter(tensors), INTEGER: iter(integers), FLOAT: iter(floats)}
    groups: list[list[Any]] = [[]]
    for kind in kinds:
        if kind == "(":
            groups.append([])
        elif kind == ")":
            groups[-2].append(tuple(groups.pop()))
        else:
            groups[-1].append(bool(next(sources[INTEGER])) if kind == TRUTH else next(sources[kind]))
    result = FUNCTIONS[key]._call_read_only(*groups[0])
    first = tensors[0]
    outputs: list[Any] = []
    for part in result if isinstance(result, tuple) else (result,):
        if isinstance(part, int | float):
            dtype = first.dtype if isinstance(part, float) and first.is_floating_point() else None
            part = torch.tensor(part, dtype=dtype, device=first.device)
        elif not isinstance(part, torch.Tensor):
            raise BadValue(f"an operator gives vectors and numbers, and this one gave {part!r}")
        # An operator's results may not share memory.
        is_shared = any(own.data_ptr() == part.data_ptr() for own in outputs)
        outputs.append(part.clone() if is_shared else part)
    return outputs


def shapes_of_results(key: str, kinds: str, tensors: Any, integers: Any, floats: Any) -> list[Any]:
    """Only running a function tells its results' shapes, so this runs it on zeros, and pins the sizes."""
    forms = [([int(size) for size in own.shape], own.dtype, own.device) for own in tensors]
    integers, floats = [int(own) for own in integers], [float(own) for own in floats]
    with unset_fake_temporarily(), _disable_current_modes():
        zeros = [torch.zeros(shape, dtype=dtype, device=device) for shape, dtype, device in forms]
        results = [(own.shape, own.dtype) for own in call(key, kinds, zeros, integers, floats)]
    return [tensors[0].new_empty(shape, dtype=dtype) for shape, dtype in results]


def remember(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.key, ctx.kinds, tensors, ctx.integers, ctx.floats = inputs
    ctx.results = len(output)
    ctx.save_for_backward(*output, *tensors)


def differentiate(ctx: Any, gradients: Any) -> tuple[Any, ...]:
    if ctx.key not in GRADIENTS:
        raise Error("this operator has no gradient; give `spoc.torch_op` a function as `backward`")
    results, tensors = ctx.saved_tensors[: ctx.results], ctx.saved_tensors[ctx.results :]
    given = [torch.zeros_like(own) if given is None else given for given, own in zip(gradients, results, strict=True)]
    whole = TENSOR if len(results) == 1 else f"({TENSOR * len(results)})"
    found = OPERATOR(GRADIENTS[ctx.key], 2 * whole + ctx.kinds, [*given, *results, *tensors], ctx.integers, ctx.floats)
    wanted = [own for own in tensors if own.is_floating_point() and own.ndim]
    if [own.numel() for own in found] != [own.numel() for own in wanted]:
        shapes = [[tuple(own.shape) for own in some] for some in (found, wanted)]
        raise Error(
            "`backward` gave gradients of the shapes {}, for vectors of floats of the shapes {}".format(*shapes)
        )
    each = iter(found)
    by_tensor = [next(each).view(own.shape) if own.is_floating_point() and own.ndim else None for own in tensors]
    return None, None, by_tensor, *(None if own else [] for own in (ctx.integers, ctx.floats))


SCHEMA = "(str key, str kinds, Tensor[] tensors, SymInt[] integers, float[] floats) -> Tensor[]"
OPERATOR = torch.library.custom_op("spoc::call", call, mutates_args=(), schema=SCHEMA)
OPERATOR.register_fake(shapes_of_results)
OPERATOR.register_autograd(differentiate, setup_context=remember)


def registered(function: Function) -> str:
    if not isinstance(function, Function):
        raise BadValue(f"an operator is made of Sarek functions, and this is a `{type(function).__name__}`")
    key = uuid.uuid4().hex
    FUNCTIONS[key] = function
    return key


def operator(function: Function, backward: Function | None) -> Callable[..., Any]:
    key = registered(function)
    if backward is not None:
        GRADIENTS[key] = registered(backward)

    def apply(*arguments: Any) -> Any:
        kinds, tensors, integers, floats = "", [], [], []
        for argument in arguments:
            if isinstance(argument, torch.Tensor):
                if argument.ndim == 0 and argument.requires_grad:
                    raise BadValue("a tensor of no axes is a number, which gets no gradient; give it the shape (1,)")
                kinds += TENSOR
                tensors.append(argument)
            elif isinstance(argument, int | torch.SymInt):
                kinds += TRUTH if isinstance(argument, bool) else INTEGER
                integers.append(argument + 0)
            elif isinstance(argument, float):
                kinds += FLOAT
                floats.append(argument)
            else:
                raise BadValue(f"an operator takes tensors and numbers, and this is a `{type(argument).__name__}`")
        if not tensors:
            raise BadValue("an operator needs at least one tensor")
        results = OPERATOR(key, kinds, tensors, integers, floats)
        return results[0] if len(results) == 1 else tuple(results)

    apply.__name__ = function.__name__
    return apply
