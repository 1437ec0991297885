"""`spoc.torch_op`, beside the same in PyTorch."""

import pytest
import spoc
import torch
from libraries import needs_cuda

PLACES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
forward = spoc.sarek("fun k (shift : int32 vector) a b -> map3 (fun s a b -> k *. a *. b *. b +. float64 s) shift a b")
backward = spoc.sarek(
    "fun g _ k _ a b -> map2 (fun g b -> g *. k *. b *. b) g b, map3 (fun g a b -> 2. *. g *. k *. a *. b) g a b"
)
operator = spoc.torch_op(forward, backward=backward)


def arguments(place, rows):
    a, b = (torch.randn(rows, 3, dtype=torch.float64, device=place, requires_grad=True) for _ in range(2))
    return 1.5, torch.ones(rows, 3, dtype=torch.int32, device=place), a, b


@pytest.mark.parametrize("place", PLACES)
def test_gradients(place):
    assert torch.autograd.gradcheck(operator, arguments(place, 2))


@pytest.mark.parametrize("place", PLACES)
def test_compiled_with_no_break(place):
    compiled = torch.compile(lambda k, shift, a, b: operator(k, shift, a.sin(), b.T.T).sum(), fullgraph=True)
    for rows, k in [(4, 1.5), (7, 1.5), (9, 2.5)]:
        _, shift, a, b = arguments(place, rows)
        got, wanted = compiled(k, shift, a, b), (k * a.sin() * b * b + shift).sum()
        torch.testing.assert_close(got, wanted)
        torch.testing.assert_close(torch.autograd.grad(got, (a, b)), torch.autograd.grad(wanted, (a, b)))


def test_a_result_that_is_a_number_or_a_tuple():
    both = spoc.sarek("fun v -> dot v v, v")
    gradient = spoc.sarek("fun (of_total, of_v) _ v -> map2 (fun x g -> 2. *. of_total *. x +. g) v of_v")
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    total, same = spoc.torch_op(both, gradient)(x)
    (3 * total + same.sum()).backward()
    assert (total.item(), x.grad.tolist()) == (5, [7, 13])


def test_refusals():
    x, copy = torch.ones(2, requires_grad=True), spoc.sarek("fun v -> copy v")
    with pytest.raises(spoc.Error, match="read-only"):
        spoc.torch_op(spoc.sarek("fun v -> fill v 0.; copy v"))(x)
    with pytest.raises(spoc.Error, match="has no gradient"):
        spoc.torch_op(copy)(x).sum().backward()
    with pytest.raises(spoc.Error, match="shapes"):
        spoc.torch_op(copy, spoc.sarek("fun _ _ _ -> zeros 3"))(x).sum().backward()
