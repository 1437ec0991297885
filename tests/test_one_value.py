"""Within one Rust cell, both languages see one value for a name, or else the call of Sarek is refused."""

import pytest
from client import started

DEFINITIONS = """%%sarek --quiet
let mutable k = 1.
let offset = 1
let u = [| 1.; 1. |]
let a = [| 1. |]
let b = [| 2. |]
let mutable m = [| 5. |]
let out = [| 0. |]
let put = kern (v : float32 vector) -> v.(0) <- k
let shift = kern (v : float32 vector) -> v.(0) <- float offset
let first_of_a () = a.(0)
let peek = kern (v : float32 vector) -> v.(0) <- first_of_a ()
let peek_m = kern (v : float32 vector) -> v.(0) <- m.(0)
type point = { mutable x : float32; y : int32 }
let p = { x = 1.; y = 2 }
"""
HELPERS = """
fn seen(kernel: &Kernel, out: &Vector<f32>) -> f32 { kernel.run(out).unwrap(); out.read().unwrap()[0] }
fn ask(code: &str) -> f32 { sarek(code).unwrap() }
fn tell(code: &str) { sarek(code).unwrap() }
fn why(code: &str) -> String { sarek::<()>(code).unwrap_err().to_string() }
let boxed: Box<dyn Fn() -> f32> = Box::new(|| ask("k"));
"""


@pytest.fixture(scope="module")
def shared_kernel():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run(HELPERS)
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    shared_kernel.run(DEFINITIONS)
    return shared_kernel


def in_sarek(kernel, code):
    return kernel.run("%%sarek --quiet\n" + code).shown.splitlines()[-1]


def test_a_launch_sees_each_change_of_a_number(kernel):
    code = """
        k = 10.0; put.run((&out,))?; assert_eq!(out.to_vec()?, [10.0]);
        k += 1.0; assert_eq!(seen(&put, &out), 11.0);
        { let r = &mut k; *r = 12.0; assert_eq!(seen(&put, &out), 12.0); *r *= 2.0; assert_eq!(ask("k"), 24.0); }
        for i in 0..3 { k = i as f32; assert_eq!(seen(&put, &out), i as f32); }
        (0..3).for_each(|i| { k = i as f32 + 0.5; assert_eq!(ask("k"), i as f32 + 0.5); k = -1.0; });
        assert_eq!(({ k = 7.0; ask("k") }, { k = 8.0; boxed() }), (7.0, 8.0));
        assert_eq!([1.0, 2.0].map(|x| { k = x; let seen = ask("k"); k = 0.0; seen }), [1.0, 2.0]);
        std::mem::replace(&mut k, -0.0); assert!(ask("k").is_sign_negative());
        for next in 2..4 { offset = next; assert_eq!(seen(&shift, &out), next as f32); }
        let offset = 9; assert_eq!(seen(&shift, &out), 9.0);
        let mut fresh = 1.5f32; fresh *= 2.0; assert_eq!(ask("fresh"), 3.0);
        let late; late = 4.0f32; assert_eq!(ask("late"), 4.0);
        { let k = 100.0; assert_eq!((k, ask("k")), (100.0, 0.0)); }
        k = 6.0;"""
    kernel.run(code)
    # Now `k` is a variable that an earlier cell left, and this cell does not name Sarek.
    assert kernel.run("k += 1.0; boxed()").shown == "7.0"
    assert in_sarek(kernel, "k := k +. 1.; k, offset, fresh") == "(8, 9, 3)"


def test_sarek_sees_each_change_of_a_vector_a_kernel_or_a_record(kernel):
    code = """
        fn exchange(x: &mut Vector<f32>, y: &mut Vector<f32>) -> [f32; 2] {
            [(); 2].map(|()| { std::mem::swap(x, y); ask("sum a") })
        }
        u = Vector::from([3.0, 4.0]); assert_eq!(ask("sum u"), 7.0);
        for wanted in [2.0, 1.0, 2.0] { std::mem::swap(&mut a, &mut b); assert_eq!(seen(&peek, &out), wanted); }
        assert_eq!(exchange(&mut a, &mut b), [1.0, 2.0]);
        (a, b) = (b, a); assert_eq!(sarek_with::<f32>("sum a +. z", &[("z", 10.0.into())])?, 11.0);
        for i in 0..2 { m = Vector::from([i as f32]); assert_eq!(seen(&peek_m, &out), i as f32); }
        p.x = 3.0; assert_eq!(ask("p.x"), 3.0);
        let mut q = Point { x: 5.0, y: 1 }; q.y += 1; assert_eq!(ask("q.x +. float q.y"), 7.0);
        let written: Kernel = sarek("kern (v : float32 vector) -> v.(0) <- float offset +. k")?;
        for next in 5..7 { (offset, k) = (next, 0.5); assert_eq!(seen(&written, &out), next as f32 + 0.5); }
        put = shift.clone(); assert_eq!(ask("run put out; out.(0)"), 6.0);
        drop(u); assert!(why("sum u").contains("`u` is not defined"));
        let b = b.to_vec()?; assert!(why("sum b").contains("`b` is not defined"));"""
    kernel.run(code)
    assert in_sarek(kernel, "let offset = 20\nq.x <- 1.;;\nrun written out; out.(0), a.(0), p.x") == "(20.5, 1, 3)"
    assert kernel.run("q").shown == "Point { x: 1.0, y: 2 }"


def test_rust_sees_each_change_that_sarek_makes(kernel):
    kernel.run("let fixed = 1usize; let wide = 0.5; let spot = Point { x: 0.0, y: 0 };")
    code = """
        let kept = a;
        tell("let u = [| 7. |]\\nlet a = [| 8. |]"); assert_eq!((u.to_vec()?, u.len()), (vec![7.0], 1));
        assert_eq!(kept.to_vec()?, [1.0]);
        tell("k := 3."); assert_eq!(format!("{k}"), "3");
        while k < 6.0 { tell("k := k +. 1."); let _ = Vector::from_fn(1, |_| k); }
        k *= 2.0; assert_eq!(ask("k"), 12.0);
        let sums: Vec<f32> = (0..2).map(|_| { tell("m := map (fun x -> x +. 1.) m"); m.read().unwrap()[0] }).collect();
        assert_eq!(sums, [6.0, 7.0]);
        tell("let fixed = 6\\nlet wide = 0.1\\np.x <- 9."); assert_eq!((fixed, wide, p.x), (6, 0.1, 9.0));
        tell("spot.x <- 4."); assert_eq!(spot.x, 4.0);
        let own = 1; tell("let own = own + 1"); assert_eq!(own, 2);
        tell("let put = kern (v : float32 vector) -> v.(0) <- 42."); assert_eq!(seen(&put, &out), 42.0);
        why("k := 20.; assert (k < 0.)"); assert_eq!(k, ask("k"));
        tell("let offset = 5"); let offset = 1;"""
    kernel.run(code)
    assert in_sarek(kernel, "a.(0), u.(0), kept.(0), offset, fixed") == "(8, 7, 1, 1, 6)"


def test_what_cannot_be_one_value_is_refused(kernel):
    kernel.run("let frozen = 1;")
    code = """
        fn through(number: &mut f32) -> String { *number = 2.0; why("print k") }
        println!("{}", why("let k = true")); assert_eq!((k, ask("k")), (1.0, 1.0));
        println!("{}", why(&format!("let {} = 2", "frozen"))); assert_eq!((frozen, ask("float frozen")), (1, 1.0));
        (0..1).for_each(|_| println!("{} {k}", why("k := 5.")));
        println!("{}", through(&mut k)); assert_eq!(ask("k"), 2.0);
        { println!("{}", why("let a = [| 0. |]")); let moved = a; assert_eq!(moved.to_vec()?, [1.0]); }
        tell("let u = [| 1; 2; 3 |]"); println!("{}", u.to_vec().unwrap_err());"""
    errors = [line for line in kernel.run(code).stream().splitlines() if line.startswith("error")]
    still_used = "error: Sarek cannot change `{}` while this Rust cell still uses it: {}"
    assert errors == [
        still_used.format("k", "the new value does not fit Rust's `f32`"),
        still_used.format("frozen", "Rust did not declare it with `let mut`"),
        still_used.format("k", "a closure or a reference holds it"),
        "error: Sarek cannot use `k` while Rust has borrowed it mutably",
        still_used.format("a", "the cell may have moved it"),
        "error: this vector or kernel is gone: Sarek has redefined its name",
    ]
    assert in_sarek(kernel, "k := k +. 1.; k") == "3"
    assert kernel.run("u.to_vec()?").shown == "[1, 2, 3]"
    assert "Sarek has redefined its name" in kernel.execute('tell("let u = 0"); u.len()').error
    assert "reaches Rust in the next cell" in kernel.execute('tell("let novel = 0"); novel').error


def test_a_cell_that_is_cut_short_leaves_one_value(kernel):
    changes = 'k += 1.0; std::mem::swap(&mut a, &mut b); ask("k +. sum a"); offset += 1; drop(u); ask("k");'
    assert "SIGABRT" in kernel.execute(changes + "if k > 0.0 { std::process::abort() }").error
    assert in_sarek(kernel, "k, a.(0), offset, sum u") == "(1, 1, 1, 2)"
    assert "panicked" in kernel.execute(changes + "k += 1.0; assert!(k < 0.0);").error
    assert in_sarek(kernel, "k, a.(0), offset, sum u") == "(3, 2, 2, 2)"
    assert kernel.run("(k, a.to_vec()?, offset)").shown == "(3.0, [2.0], 2)"


def test_many_small_vectors_share_descriptors_and_mappings(kernel):
    code = """{
        let count = |name: &str| match name {
            "fd" => std::fs::read_dir("/proc/self/fd").unwrap().count(),
            _ => std::fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
        };
        let many: Vec<_> = (0..20_000).map(|i| Vector::from([i; 3])).collect();
        many.iter().for_each(|own| own.write().unwrap()[1] += 1);
        assert!(many.iter().zip(0..).all(|(own, i)| own.to_vec().unwrap() == [i, i + 1, i]));
        println!("{} {}", count("fd"), count("maps"));
    }"""
    descriptors, mappings = map(int, kernel.run(code).stream().split())
    assert descriptors < 50
    assert mappings < 2000
