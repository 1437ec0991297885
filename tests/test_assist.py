"""Completion, inspection, `name?` and is_complete in Sarek cells. A `‸` marks the cursor."""

import pytest
from client import started


@pytest.fixture(scope="module")
def kernel():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run(
            "%%sarek\ntype body = { mass : float32; mutable speed : float64 }\ntype cell = Dead | Alive of int32"
        )
        kernel.run("%%sarek\nlet bodies = make 1 { mass = 1.; speed = 0. }\nlet clamp lo x = max lo x")
        yield kernel


def ask(kernel, method, marked):
    return kernel.collect(getattr(kernel.client, method)(marked.replace("‸", ""), marked.index("‸"))).reply


@pytest.mark.parametrize(
    ("marked", "matches"),
    [
        ("%%sarek\nblock_b‸", ["block_barrier"]),
        ("%%sarek\nprint bod‸", ["bodies", "body"]),
        ("%sarek Al‸", ["Alive"]),
        ("%%sarek\n(* 𝜋 é *) let earlier = 1\nlet k = kern v -> let early = 2 in if v.(ear‸", ["earlier", "early"]),
        ("%%sarek\nlet f () = (let hidden = 1 in hidden) + hid‸\nlet hide = 2", []),
        ("%%sarek\nlet f zebra = for i = 0 to 3 do match i with 0 -> ze‸", ["zebra", "zeros", "zeros2"]),
        ("%%sarek\nlet broken = )\nlet mistyped = 1 + true\nmist‸", ["mistyped"]),
        ("%%sarek\nlet f quantity = ] + quantit‸", ["quantity"]),
        ("%%sarek\nbodies.(0).‸", ["mass", "speed"]),
        ("%%sarek\nlet f (b : body) = b.s‸ +. 1.", ["speed"]),
        ("%%sarek\nFloat64.sq‸", ["sqrt"]),
        ("%%sarek\nrun k ~th‸", ["threads"]),
        ("%%sarek\nlet k = kern v -> Tile.reduce_‸", ["reduce_cols", "reduce_rows"]),
        ("%%sa‸", ["%%sarek"]),
        ("%%sarek --st‸\n1", ["--strict"]),
    ],
)
def test_completion(kernel, marked, matches):
    reply = ask(kernel, "complete", marked)
    assert reply["matches"] == matches
    typed = marked[reply["cursor_start"] : reply["cursor_end"]]
    assert reply["cursor_end"] == marked.index("‸")
    assert all(match.startswith(typed) for match in matches)
    assert not marked[reply["cursor_start"] - 1].isalnum() or reply["cursor_start"] == 0


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("%%sarek\nsq‸rt 2.", "sqrt : real -> real\nThe square root."),
        ("%%sarek\nlet k = kern v -> v.(0) <- (rsqrt (‸", "rsqrt : real -> real\nOne over the square root."),
        ("%%sarek\nFloat64.sqrt‸", "sqrt : float64 -> float64\nThe square root."),
        ("%%sarek\nclamp‸", "clamp : number -> number -> number\nUsed as `clamp lo x`."),
        ("%%sarek\nlet f x = print x‸; x +. 1.G", "x : float64\nA local name."),
        ("%%sarek\nlet f sq‸rt = sqrt + 1L", "sqrt : int64\nIt is bound here."),
        ("%%sarek\nlet n = 3L\nlet f () = if n‸", "n : int64\nA top-level value."),
        ("%%sarek\nbodies.(0).spe‸ed", "speed : float64\nA field."),
        ("%%sarek\nAli‸ve 1", "type cell = Dead | Alive of int32"),
        ("%devi‸ce", "%device\nSelects a device."),
        ("%%sarek\nnothing‸", None),
        ("%%sarek\n‸", None),
    ],
)
def test_inspection(kernel, marked, text):
    reply = ask(kernel, "inspect", marked)
    assert reply["found"] == (text is not None)
    assert text is None or reply["data"]["text/plain"].endswith(text)


def test_asking_defines_nothing(kernel):
    ask(kernel, "complete", "%%sarek\ntype ghost = Boo\nlet spirit = 1\nspi‸")
    assert "`spirit` is not defined" in kernel.execute("%sarek spirit").error
    assert "no type has a constructor `Boo`" in kernel.execute("%sarek Boo").error


@pytest.mark.parametrize("cell", ["hypot?", "?hypot", "%sarek hypot?", "%%sarek\nhypot?\n"])
def test_a_question_mark(kernel, cell):
    assert kernel.run(cell).page == "hypot : real -> real -> real\nThe length of (x, y)."


def test_a_question_about_nothing(kernel):
    assert kernel.execute("%sarek nothing?").error == "error: `nothing` is not defined"


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("%%sarek", "incomplete"),
        ("%%sarek\nlet x = 1", "complete"),
        ("%%sarek\nlet k = kern v ->\n", "incomplete"),
        ("%%sarek\nlet k = kern v ->\n  let i = 1 in", "incomplete"),
        ("%%sarek\nfor i = 0 to 3 do print i", "incomplete"),
        ("%%sarek\n(* open", "incomplete"),
        ("%%sarek\nlet x = )", "invalid"),
        ("%sarek 1 + 1", "complete"),
        ("%devices", "complete"),
        ("%%cuda\n__global__ void k() {", "incomplete"),
        ("%%cuda\n__global__ void k() {}", "complete"),
    ],
)
def test_is_complete(kernel, code, status):
    assert kernel.collect(kernel.client.is_complete(code)).reply["status"] == status


def test_every_place_in_a_cell_gets_an_answer(kernel):
    code = '%%sarek --quiet\r\nlet é = kern (v : body vector) -> v.(0).speed <- $"x"$; Math.sqrt ~a "𝜋" (* c *)\n'
    for cursor in range(len(code) + 2):
        completed = kernel.collect(kernel.client.complete(code, cursor)).reply
        assert completed["cursor_start"] <= completed["cursor_end"] == min(cursor, len(code))
        assert kernel.collect(kernel.client.inspect(code, cursor)).reply["status"] == "ok"


@pytest.mark.parametrize(
    ("marked", "offered", "not_offered"),
    [
        ("%%sarek\nrun k a (f 1) ~block:(2, 2) ~‸", "threads", "bins"),
        ("%%sarek\nplot v\nPlot.hist v.(0) ~‸", "bins", "threads"),
        ("%%sarek\nlet grow = 2.\nlet f x = x *.gr‸", "grow", "mass"),
        ("%%sarek --device ‸", "cpu:0", "--strict"),
        ("%device ‸", "cpu:0", "--strict"),
        ("%%sarek --emit ‸", "ptx", "cpu:0"),
        ("%cluster ‸", "start", "--force"),
        ("%cluster stop ‸", "--force", "--ranks"),
    ],
)
def test_completion_offers_what_fits(kernel, marked, offered, not_offered):
    matches = ask(kernel, "complete", marked)["matches"]
    assert offered in matches and not_offered not in matches


@pytest.mark.parametrize(
    ("marked", "start"), [("%%sarek\nrun k v ~blo‸ck:2", "~block : "), ("%%sarek\nlet k = ke‸rn v -> ()", "kern a b")]
)
def test_help_on_a_label_or_a_keyword(kernel, marked, start):
    assert ask(kernel, "inspect", marked)["data"]["text/plain"].startswith(start)
