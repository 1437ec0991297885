"""No message is larger than a gateway's websocket client takes."""

import base64
import io
import shutil

import numpy as np
import pytest
from client import started
from PIL import Image
from tornado.escape import json_encode

MOST_BYTES = 10 << 20
needs_rust = pytest.mark.skipif(not shutil.which("cargo"), reason="it runs Rust cells")


@pytest.fixture(scope="module")
def kernel():
    with started({"SPOC_DEVICE": "cpu"}) as kernel:
        yield kernel


def executed(kernel, code):
    """Measures each message as a gateway would write it."""
    outcome = kernel.execute(code)
    contents = [outcome.reply, *(message["content"] for message in outcome.messages)]
    assert max(len(json_encode(content)) for content in contents) < MOST_BYTES - 4096
    return outcome


def picture(bundle):
    return Image.open(io.BytesIO(base64.b64decode(bundle["image/png"])))


def test_an_animation_keeps_the_frames_that_fit(kernel):
    frames = "for k = 1 to 20 do Plot.frame (reshape 512 512 (random ~seed:k 262144)) done"
    [bundle] = executed(kernel, "%%sarek --quiet\n" + frames).bundles
    kept = picture(bundle).n_frames - 1
    assert 8 < kept < 20
    assert f"animation of 20 frames, of which {kept} are kept so that it fits in one message" in bundle["text/plain"]


def test_a_long_title_does_not_cost_the_picture(kernel):
    outcome = executed(kernel, f'%%sarek --quiet\nplot (iota 3) ~title:"{"é" * 2_000_000}"')
    assert picture(outcome.bundles[0]).width == 1400
    assert "its text/plain is cut short" in outcome.stream("stderr")


@needs_rust
def test_displays_and_errors_from_rust(kernel, tmp_path):
    noise = io.BytesIO()
    Image.fromarray(np.random.default_rng(1).integers(256, size=(1500, 2000, 3), dtype="u1")).save(noise, "PNG")
    (tmp_path / "noise").write_bytes(base64.b64encode(noise.getvalue()))
    outcome = executed(
        kernel,
        f"""
        fn show(kind: &str, content: String) {{
            println!("EVCXR_BEGIN_CONTENT {{kind}}\\n{{content}}\\nEVCXR_END_CONTENT\\n.");
        }}
        show("image/png", std::fs::read_to_string("{tmp_path / "noise"}").unwrap());
        show("text/html", "</b>".repeat(2_200_000));
        show("text/plain", "😀".repeat(1_000_000));
        if true {{ panic!("{{}}", "é".repeat(2_000_000)); }}
        """,
    )
    scaled, refused, text = outcome.bundles
    width, height = picture(scaled).size
    assert 1000 < width < 2000
    assert f"its image/png is scaled down to {width} × {height} pixels" in outcome.stream("stderr")
    assert list(refused) == ["text/plain"]
    assert "its text/html is not shown" in refused["text/plain"]
    assert text["text/plain"].endswith("😀… (cut short to fit in one message)")
    assert "é… (cut short to fit in one message)" in outcome.error


def test_a_long_history_keeps_its_latest_cells(kernel):
    for number in range(4):
        executed(kernel, f"%%sarek\n(* {'x' * 3_000_000} *) print {number}")
    reply = kernel.collect(kernel.client.history(hist_access_type="tail", n=4)).reply
    assert [code[-1] for _, _, code in reply["history"]] == ["1", "2", "3"]
