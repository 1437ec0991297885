"""`float16` and `bfloat16` have one meaning, on every device and in host code. Any NaN may stand for another."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from harness import WRAPPER, devices, spoc
from narrow_float_models import (
    FAMILIES,
    Probe,
    every_value,
    library_rounds_twice,
    probes,
    rounded_once,
    triples,
)
from number_types import NARROW_FLOATS, from_bits, from_bits_in_sarek, to_bits, to_bits_in_sarek

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ON_A_DEVICE = "run (kern operands results -> compute operands results global_thread_id) operands results ~threads:most"
ON_THE_HOST = "for i = 0 to most - 1 do compute operands results i done"
HOST_SAMPLE = 300


def computed(chosen, driver, selector, folder):
    """Gives each probe's results. One function computes them all, so that a device compiles only one kernel."""
    operands = {id(operand): operand for probe in chosen for operand in probe.operands}
    starts = dict(zip(operands, np.cumsum([0, *map(len, operands.values())]), strict=False))
    ends = np.cumsum([len(probe.wanted) for probe in chosen])

    def statement(probe, end):
        loads = "".join(
            f"let {name} = {from_bits_in_sarek(f'operands.({starts[id(operand)]} + i)', operand.dtype.name)} in "
            for name, operand in zip("abc", probe.operands, strict=False)
        )
        count, bits = len(probe.wanted), to_bits_in_sarek(probe.expression, probe.wanted.dtype.name)
        return f"  if i < {count} then ({loads}results.({end - count} + i) <- {bits})"

    np.save(folder / "operands.npy", np.concatenate([to_bits(operand) for operand in operands.values()]))
    statements = ";\n".join(map(statement, chosen, ends))
    (folder / "cell.sarek").write_text(f"""
let compute (operands : int64 vector) (results : int64 vector) (i : int32) =
{statements}
let operands = load "operands.npy"
let results : int64 vector = zeros {ends[-1]}
let most = {max(len(probe.wanted) for probe in chosen)}
{driver}
save "results.npy" results
""")
    ran = spoc("run", "--quiet", "--device", selector, "cell.sarek", cwd=folder, wrapper=WRAPPER)
    assert ran.returncode == 0, ran.stderr
    parts = np.split(np.load(folder / "results.npy"), ends[:-1])
    return [from_bits(bits, probe.wanted.dtype.name) for probe, bits in zip(chosen, parts, strict=True)]


def mistakes(chosen, results):
    """Gives a line for each probe that has a wrong result."""
    lines = []
    for probe, got in zip(chosen, results, strict=True):
        at = np.flatnonzero(to_bits(got) != to_bits(probe.wanted))
        found, wanted = got[at].astype(np.float64), probe.wanted[at].astype(np.float64)
        is_right = np.isnan(found) & np.isnan(wanted) | (found == 0) & (wanted == 0) & probe.zero_has_either_sign
        if probe.other_bound is not None:
            is_right |= (wanted <= found) & (found <= probe.other_bound[at].astype(np.float64))
        if (wrong := at[~is_right]).size:
            operands = ", ".join(f"{each.dtype} {each[wrong[0]].item()!r}" for each in probe.operands)
            outcome = f"{got[wrong[0]].item()!r}, not {probe.wanted[wrong[0]].item()!r}"
            lines.append(f"`{probe.expression}` of {operands} is {outcome}; {wrong.size} results are wrong")
    return lines


@pytest.fixture(scope="module")
def mistakes_by_family(tmp_path_factory):
    @functools.cache
    def find(selector, narrow):
        families = {family: probes(family, narrow) for family in FAMILIES}
        results = iter(computed(sum(families.values(), []), ON_A_DEVICE, selector, tmp_path_factory.mktemp(narrow)))
        return {family: mistakes(own, [next(results) for _ in own]) for family, own in families.items()}

    return find


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("narrow", NARROW_FLOATS)
@pytest.mark.parametrize("device", devices())
def test_a_kernel_agrees_with_numpy(device, narrow, family, mistakes_by_family):
    assert mistakes_by_family(device["selector"], narrow)[family] == []


@pytest.mark.parametrize("narrow", NARROW_FLOATS)
def test_host_code_agrees_with_numpy(narrow, tmp_path):
    random = np.random.default_rng(5)

    def sample(probe):
        at = random.integers(0, len(probe.wanted), HOST_SAMPLE)
        bound = None if probe.other_bound is None else probe.other_bound[at]
        return replace(
            probe, operands=[each[at] for each in probe.operands], wanted=probe.wanted[at], other_bound=bound
        )

    chosen = [sample(probe) for family in FAMILIES for probe in probes(family, narrow)]
    assert mistakes(chosen, computed(chosen, ON_THE_HOST, "cpu", tmp_path)) == []


@pytest.mark.parametrize("narrow", NARROW_FLOATS)
def test_rounding_twice_or_fusing_would_be_noticed(narrow, tmp_path):
    sources = ["float64", *["int32", "uint32", "int64", "uint64"] * (narrow == "bfloat16")]
    direct = {probe.operands[0].dtype.name: probe for probe in probes("conversions_to", narrow)}
    wrong = [replace(direct[source], expression=f"{narrow} (float a)") for source in sources]
    a, b, c = triples(narrow)
    wrong.append(Probe("fma a b c", [a, b, c], a * b + c))
    assert len(mistakes(wrong, computed(wrong, ON_A_DEVICE, "cpu", tmp_path))) == len(wrong)


@pytest.mark.parametrize("narrow", NARROW_FLOATS)
def test_the_exact_reference_agrees_with_the_libraries_where_they_round_once(narrow):
    sources = [source for source in ("int16", "uint64", "float32") if not library_rounds_twice(source, narrow)]
    chosen = [probe for probe in probes("conversions_to", narrow) if probe.operands[0].dtype.name in sources]
    assert chosen and mistakes(chosen, [rounded_once(probe.operands[0], narrow) for probe in chosen]) == []


@pytest.mark.parametrize("narrow", NARROW_FLOATS)
def test_printed_text_reads_back_as_the_same_value(narrow, run_cell, tmp_path):
    values = every_value(narrow)
    lines = run_cell(f"print (init {len(values)} (fun i -> {from_bits_in_sarek('i', narrow)}))").stdout.splitlines()
    assert mistakes([Probe("print a", [values], values)], [rounded_once(np.array(lines, np.float64), narrow)]) == []

    # A whole number prints with no point, which a float's literal needs.
    finite = np.flatnonzero(np.isfinite(values))[::7]
    literals = "; ".join(lines[at] + "." * lines[at].lstrip("-").isdigit() for at in finite)
    bits = to_bits_in_sarek("x", narrow)
    ran = run_cell(f'let v : {narrow} vector = [| {literals} |]\nsave "bits.npy" (map (fun x -> {bits}) v)')
    assert ran.returncode == 0, ran.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "bits.npy"), to_bits(values[finite]))
