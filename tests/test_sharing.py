"""One namespace for Rust and Sarek."""

import re
import time
from pathlib import Path

import psutil
import pytest
from client import started
from harness import devices

SCALE = """
let scale = kern (k : float32) src dst ->
  let i = global_thread_id in
  if i < length src then dst.(i) <- k *. src.(i)
"""


@pytest.fixture(scope="module")
def shared_kernel():
    with started() as kernel:
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    shared_kernel.run("%device cpu\n%%sarek" + SCALE)
    return shared_kernel


def sarek(kernel, code):
    return kernel.run("%%sarek --quiet\n" + code)


def vector_files(kernel):
    """The sizes of the large shared files that any of the kernel's processes keeps, by inode."""
    root, sizes = psutil.Process(kernel.manager.provisioner.pid), {}
    for process in (root, *root.children(recursive=True)):
        try:
            maps = Path(f"/proc/{process.pid}/maps").read_text()
        except OSError:
            continue
        for start, end, inode in re.findall(r"(?m)^(\w+)-(\w+) \S+ \S+ \S+ (\d+) +/memfd:", maps):
            sizes[inode] = int(end, 16) - int(start, 16)
    return [size for size in sizes.values() if size >= 1 << 24]


def assert_freed(kernel):
    deadline = time.monotonic() + 10
    while vector_files(kernel):
        assert time.monotonic() < deadline, vector_files(kernel)
        time.sleep(0.05)


@pytest.mark.parametrize("device", devices())
def test_the_manual_s_example(kernel, device):
    kernel.run(f"%device {device['selector']}")
    kernel.run("let a = Vector::from(vec![1.0f32, 2.0, 3.0]);\nlet b = Vector::<f32>::zeros(3);")
    sarek(kernel, "run scale 2. a b\nlet c = map (fun x -> x +. 1.) b")
    outcome = kernel.run("""
        for _ in 0..1000 { scale.run((0.5, &a, &b))?; }
        scale.threads(3).block(32).run((2.0, &c, &b))?;
        let total: f32 = sarek("sum b")?;
        println!("{:?} {total} {}", b.to_vec()?, devices()?.iter().find(|own| own.is_selected).unwrap().name);
        b""")
    assert outcome.stream() == f"[6.0, 10.0, 14.0] 30 {device['name']}\n"
    assert outcome.bundles[-1]["text/plain"] == "[b: line of 3 values from 6 to 14]"
    assert "image/png" in outcome.bundles[-1]
    assert sarek(kernel, "total, b.(2)").shown == "(30, 14)"


def test_a_kernel_on_tiles(kernel):
    stamp = "Tile.store m (0, 2 * block_idx_x) (Tile.make (2, 2) block_idx_x)"
    kernel.run(f"%%sarek\nlet stamp = kern m -> {stamp}\nlet stamped = make (2, 3) 9")
    code = "stamp.over(&stamped).tile((2, 2)).warps(1).stages(2).run((&stamped,))?; stamped.to_vec()?"
    assert kernel.run(code).shown == "[0, 0, 1, 0, 0, 1]"


@pytest.mark.parametrize("device", [own for own in devices() if not own.id.startswith("cpu")])
def test_kernels_in_c(kernel, device):
    kind = device["selector"].split(":")[0]
    source = {
        "cuda": "__global__ void put(int *v, int x) { v[threadIdx.x] = x; }",
        "opencl": "__kernel void put(__global int *v, int x) { v[get_global_id(0)] = x; }",
    }[kind]
    kernel.run(f"%device {device['selector']}\n%%{kind}\n{source}")
    code = "let ints = Vector::<i32>::zeros(2); put.grid(1).block(2).run((&ints, 7))?; ints.to_vec()?"
    assert kernel.run(code).shown == "[7, 7]"
    assert "int32" in kernel.execute("put.run((&Vector::<f32>::zeros(2), 7))?").error


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("scale.run((1.0, &x, &Vector::<i32>::zeros(2)))?", "int32 vector"),
        ("scale.run((1.0, &x))?", "takes 3 arguments"),
        ("scale.run((1, &x, &x))?", "float32"),
        ("scale.block(5000).run((1.0, &x, &x))?", "5000"),
        ("scale.run((1.0, &x, &Vector::<f32>::zeros(1)))?;", "out of bounds"),
        ('sarek::<u8>("256")?', "does not fit Rust's `u8`"),
        ('sarek::<Vector<i32>>("x")?', "not a `int32 vector`"),
        ('sarek::<()>("1 +")?', "1 │ 1 +"),
        ("Vector::<f64>::zeros(1 << 44)", "no room"),
    ],
)
def test_a_wrong_call_is_an_error(kernel, call, expected):
    sarek(kernel, "let x = zeros 2")
    assert expected in kernel.execute(call).error
    assert kernel.run("scale.run((1.0, &x, &x))?; x.len()").shown == "2"


def test_values_of_any_type_are_checked_at_each_call(kernel):
    sarek(kernel, "let x = zeros 2")
    code = "[1.0.into(), true.into()].map(|k| scale.run(vec![k, (&x).into(), (&x).into()]).is_ok())"
    assert kernel.run(code).shown == "[true, false]"


def test_scalars_cross_both_ways(kernel):
    kernel.run("let count: usize = 4; let rate = 0.5; let huge: u64 = u64::MAX; let wide: i64 = 1 << 40;")
    assert sarek(kernel, "let half = sum (make count rate)\nlet flag = true").shown.startswith("half : float")
    assert kernel.run('println!("{half} {flag}");').stream() == "2 true\n"
    assert sarek(kernel, "huge, wide + 1").shown == "(18446744073709551615, 1099511627777)"
    assert "does not fit" in kernel.execute("%sarek (huge : int64)").error
    assert "int32" in kernel.execute("%sarek (wide : int32)").error
    sarek(kernel, "let price v = v *. 2.\nlet mutable level = 1")
    price = 'sarek_with("price vol", &[("vol", (vol as f32).into())]).unwrap()'
    code = f"level += 1; (0..2).map(|vol| {price}).collect::<Vec<f32>>()"
    assert kernel.run(code).shown == "[0.0, 2.0]"
    assert "`vol` is not defined" in kernel.execute("%sarek vol").error
    sarek(kernel, "level := level * 10")
    assert kernel.run("level").shown == "20"


def test_every_number_type_crosses_both_ways(kernel):
    sarek(
        kernel,
        """type sample = { tiny : int8; weight : float16; count : uint32; brain : bfloat16; id : uint64 }
        let first = { tiny = -128; weight = 0.1; count = 4000000000; brain = 1e30; id = 18446744073709551615 }
        let shorts : int16 vector = [| -32768; 7 |]
        let brains : bfloat16 vector = [| 1.5 |]
        let mutable gain : float16 = 2.
        let mutable ticks : uint16 = 65535
        let put = kern v x -> v.(0) <- x
        let put_u32 = kern (v : uint32 vector) x -> v.(0) <- x""",
    )
    kernel.run("%%opencl\nkernel void both(global char* c, global uint* u, char x, uint y) { *c = x; *u = y; }")
    kernel.run(r"""
        macro_rules! crosses { ($($ty:ty, $name:literal: $value:expr;)*) => {$({
            let (value, vector): ($ty, _) = ($value, Vector::<$ty>::zeros(1));
            sarek::<Kernel>("put")?.run((&vector, value))?;
            assert_eq!(vector.to_vec()?, [value]);
            let locals = [("v", (&vector).into()), ("x", value.into())];
            let back: ($ty, bool) = sarek_with(concat!("(v.(0) : ", $name, "), v.(0) = x"), &locals)?;
            assert_eq!(back, (value, true));
        })*} }
        crosses! {
            i8, "int8": i8::MIN; i16, "int16": i16::MIN; u16, "uint16": u16::MAX; u32, "uint32": u32::MAX;
            u64, "uint64": u64::MAX; f16, "float16": f16::from_f32(-0.1); bf16, "bfloat16": bf16::from_f32(1e30);
        }
        assert_eq!((first.tiny, first.count, first.id), (i8::MIN, 4_000_000_000, u64::MAX));
        assert_eq!((first.weight, first.brain), (f16::from_f64(0.1), bf16::from_f64(1e30)));
        assert_eq!((shorts.to_vec()?, brains.read()?[0].to_f32(), ticks), (vec![i16::MIN, 7], 1.5, u16::MAX));

        gain *= f16::from_f32(1.5); ticks -= 1;
        assert_eq!(sarek::<(f32, f64, usize)>("gain, brains.(0), ticks")?, (3.0, 1.5, 65534));
        sarek::<()>("gain := gain +. 0.5")?; assert_eq!(gain.to_f32(), 3.5);
        assert!(sarek::<bf16>("gain").unwrap_err().to_string().contains("3.5f16, which does not fit"));
        assert!(put_u32.run((&Vector::<u32>::zeros(1), -1)).unwrap_err().to_string().contains("-1 does not fit"));

        devices()?.iter().find(|own| own.kind == DeviceKind::OpenCl).unwrap().select()?;
        let (bytes, words) = (Vector::<i8>::zeros(1), Vector::<u32>::zeros(1));
        both.block(1).run((&bytes, &words, -5i8, u32::MAX))?;
        let samples = Vector::from([Sample { tiny: 5, ..first }]);
        let third = bf16::from_f64(1.0 / 3.0);""")
    shown = sarek(kernel, "bytes.(0), words.(0), samples.(0).tiny, samples.(0).weight, third *. 2., ticks").shown
    assert shown == "(-5, 4294967295, 5, 0.1, 0.668, 65534)"
    # An earlier cell left `third`, and did not declare it with `mut`.
    assert kernel.run('sarek::<()>("let third = third *. 3.")?; third').shown == "1.0"


def test_16_bit_floats_mean_the_same_in_both_languages(kernel):
    code = """
        macro_rules! compare { ($ty:ident, $name:literal) => {{
            let all = Vector::from_fn(1 << 16, |i| $ty::from_bits(i as u16));
            let others = Vector::from_fn(1 << 16, |i| $ty::from_bits((i * 40503) as u16));
            let operations: [(&str, fn($ty, $ty) -> $ty); 5] = [
                ("x +. y", |x, y| x + y), ("x -. y", |x, y| x - y), ("x *. y", |x, y| x * y), ("x /. y", |x, y| x / y),
                (concat!($name, " (float64 x /. float64 y)"), |x, y| $ty::from_f64(x.to_f64() / y.to_f64())),
            ];
            for (code, operation) in operations {
                let locals = [("a", (&all).into()), ("b", (&others).into())];
                let results: Vector<$ty> = sarek_with(&format!("map2 (fun x y -> {code}) a b"), &locals)?;
                for ((x, y), got) in all.to_vec()?.into_iter().zip(others.to_vec()?).zip(results.to_vec()?) {
                    let wanted = operation(x, y);
                    assert!(got.to_bits() == wanted.to_bits() || got != got && wanted != wanted, "{code}: {x} {y}");
                }
            }
        }} }
        compare!(f16, "float16"); compare!(bf16, "bfloat16");
        "compared" """
    assert kernel.run(code).shown == '"compared"'


def test_shapes_cross_both_ways(kernel):
    sarek(kernel, "let cube = init (2, 3, 4) (fun (i, j, k) -> 100 * i + 10 * j + k)")
    kernel.run("""
        assert_eq!((cube.sizes(), cube.rank(), cube.len(), cube.shape()), (vec![2, 3, 4], 3, 24, Some((6, 4))));
        assert_eq!((cube.clone().sizes(), cube.reshape(4, 6)?.sizes()), (vec![2, 3, 4], vec![4, 6]));
        assert_eq!((cube.view(&[24])?.shape(), cube.sub(4, 8)?.sizes()), (None, vec![8]));
        let plane = cube.part(1)?;
        assert_eq!((plane.sizes(), plane.part(2)?.to_vec()?), (vec![3, 4], vec![120, 121, 122, 123]));
        plane.write()?[1] = -1;
        let six = cube.view(&[2, 1, 3, 2, 1, 2])?;
        let same = cube;
        for (failed, message) in [
            (same.view(&[5, 5]), "cannot be laid out as 5 × 5"),
            (same.view(&[1, 1, 1, 1, 1, 1, 24]), "1 to 6 axes"),
            (same.view(&[]), "1 to 6 axes"),
            (same.part(2), "index 2 is out of bounds"),
            (same.view(&[24])?.part(0), "only one axis"),
        ] {
            let error = failed.unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }""")
    shown = sarek(kernel, "rank same, same.(1, 0, 1), plane.(2, 3), rank six, six.(1, 0, 2, 1, 0, 0)").shown
    assert shown == "(3, -1, 123, 6, 122)"


def test_the_latest_definition_wins(kernel):
    kernel.run("let name = Vector::from([1i32]);")
    sarek(kernel, "let name = [| 2.5 |]")
    assert kernel.run("name.to_vec()?").shown == "[2.5]"
    kernel.run("let name = 7;")
    assert sarek(kernel, "name + 1").shown == "8"
    kernel.run('let name = String::from("text");')
    assert "`name` is not defined" in kernel.execute("%sarek name").error
    sarek(kernel, "let offset = 1\nlet shift = kern v -> v.(0) <- offset")
    launch = "let out = Vector::<i32>::zeros(1); shift.run(&out)?; out.to_vec()?"
    assert kernel.run(launch).shown == "[1]"
    kernel.run("let offset = 5;")
    assert kernel.run(launch).shown == "[5]"


def test_a_move_or_a_drop_unbinds_on_both_sides(kernel):
    sarek(kernel, "let first = iota 3")
    kernel.run("let second = first;")
    assert "`first` is not defined" in kernel.execute("%sarek first").error
    assert sarek(kernel, "second.(2)").shown == "2"
    assert "mismatched types" in kernel.execute("drop(second); let _: u8 = 1.5;").error
    assert sarek(kernel, "second.(2)").shown == "2"
    kernel.run("drop(second);")
    assert "`second` is not defined" in kernel.execute("%sarek second").error
    assert "cannot find value" in kernel.execute("second").error


@pytest.mark.parametrize("release", ["drop(big);", "let big = 1;", 'let big = "text";', "%sarek let big = 1", "%reset"])
def test_one_copy_is_shared_and_then_freed(kernel, release):
    kernel.run("let big = Vector::from_fn(1 << 24, |i| i as i32);")
    sarek(kernel, "run (kern v -> v.(5) <- -1) big ~threads:1")
    assert kernel.run("let seen = big.read()?[4..6].to_vec(); seen").shown == "[4, -1]"
    assert vector_files(kernel) == [1 << 26]
    kernel.run(release)
    assert_freed(kernel)


def test_a_borrowed_slice_never_changes(kernel):
    sarek(kernel, "let lent = make 4 1.")
    for attempt in (
        "scale.run((2.0, &lent, &lent))",
        'sarek::<()>("lent.(0) <- 2.")',
        "lent.sub(1, 2)?.write().map(drop)",
    ):
        code = f'{{ let slice = lent.read()?; println!("{{}}\\n{{slice:?}}", {attempt}.unwrap_err()); }}'
        printed = kernel.run(code).stream()
        assert "Rust has borrowed" in printed
        assert printed.endswith("[1.0, 1.0, 1.0, 1.0]\n")
    code = '{ let slice = lent.read()?; sarek::<()>("let lent = 0")?; slice.to_vec() }'
    assert kernel.run(code).shown == "[1.0, 1.0, 1.0, 1.0]"
    kernel.run("let held: &'static [i32] = Box::leak(Box::new(Box::leak(Box::new(Vector::from([4, 5]))).read()?));")
    assert kernel.run("held").shown == "[4, 5]"


def test_records_are_structs(kernel):
    sarek(
        kernel,
        "type body = { flag : bool; mass : float64; x : float32 }\n"
        "let push = kern (v : body vector) -> v.(0) <- { v.(0) with x = 9. }",
    )
    code = "let bodies = Vector::from([Body { flag: true, mass: 2.0, x: 1.0 }]); push.run(&bodies)?; bodies.to_vec()?"
    assert kernel.run(code).shown == "[Body { flag: true, mass: 2.0, x: 9.0 }]"
    assert sarek(kernel, "bodies.(0).mass").shown == "2"
    sarek(kernel, "type body = { y : int32 }\nlet others = make 1 { y = 3 }")
    assert kernel.run("(others.to_vec()?[0] == Body { y: 3 }, bodies.read()?[0].x)").shown == "(true, 9.0)"


def test_devices_have_typed_properties(kernel):
    code = """let all = devices()?; let other = all.iter().find(|own| own.kind == DeviceKind::OpenCl).cloned().unwrap();
        other.select()?; other.flush()?;
        let has_fp64 = other.has_extension("cl_khr_fp64");
        (has_fp64 == other.allows_double(), other.has_extension("cl_khr"), other.compute_units > 0)"""
    assert kernel.run(code).shown == "(true, false, true)"
    assert kernel.run("%device").shown.startswith("opencl:")


def test_an_interrupt_in_a_loop_of_launches_keeps_everything(kernel):
    kernel.run("let ones = Vector::from([1.0f32; 64]); let note = String::from('n');")
    request = kernel.client.execute('println!("started"); while note.len() > 0 { scale.run((1.0, &ones, &ones))?; }')
    kernel.wait_for("started")
    kernel.manager.interrupt_kernel()
    assert kernel.collect(request, timeout=20).reply["ename"] == "Interrupted"
    assert kernel.run('(note.len(), sarek::<f32>("sum ones")?)').shown == "(1, 64.0)"


def test_help_in_rust_knows_sarek_s_names(kernel):
    assert "scale" in kernel.collect(kernel.client.complete("sca")).reply["matches"]
    assert [match[:7] for match in kernel.collect(kernel.client.complete("scale.thr")).reply["matches"]] == ["threads"]
    assert "kernel (float32" in kernel.collect(kernel.client.inspect("scale.run(", 3)).reply["data"]["text/plain"]


def test_a_vector_behind_the_first_question_mark_is_plotted(kernel):
    assert "image/png" in kernel.run("%reset\nVector::from_fn(6, |i| i as f32).reshape(2, 3)?").bundles[-1]


def test_who_and_reset(kernel):
    kernel.run("%reset\nlet from_rust = Vector::from([1u8, 2]); let text = String::new(); let wide = 1u64;")
    sarek(kernel, "let from_sarek = zeros 5")
    rows = [" ".join(line.split()) for line in kernel.run("%who").shown.splitlines()]
    assert rows[1:] == [
        "from_rust uint8 vector 2 host",
        "from_sarek float32 vector 5 host",
        "text String (Rust)",
        "wide u64 (Rust)",
    ]
    kernel.run("%reset")
    assert "`from_sarek` is not defined" in kernel.execute("%sarek from_sarek").error
    assert "cannot find value `text`" in kernel.execute("text").error


def test_skeletons_from_rust(kernel):
    cell = """
        let data = Vector::from(vec![3.0f32, 1.0, 2.0, -5.0]);
        let total: f32 = sarek("sum (map (fun x -> x *. x) data)")?;
        let sorted: Vector<f32> = sarek("sort (filter (fun x -> x > 0.) data)")?;
        println!("{total} {:?}", sorted.to_vec()?);
    """
    assert kernel.run(cell).stream() == "39 [1.0, 2.0, 3.0]\n"
