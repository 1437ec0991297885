"""Random cells, faults, kills and interrupts, beside a model of every vector.

A vector that an error does not name must be exactly as the model says. One that it names must be as it says.
"""

import random
import re
import shutil
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy
from family import descendants, kill
from interrupts import SPIN_IN_C

NAMES = [f"v{number}" for number in range(5)]
LENGTHS = [4, 255, 257, 1009, 300_000]
DEFINITIONS = """
let scale = kern (v : int32 vector) by -> let i = global_thread_id in if i < length v then v.(i) <- v.(i) * 3 + by
let mix = kern (v : int32 vector) w ->
  let i = global_thread_id in
  if i < length v then v.(i) <- v.(i) + w.(i mod length w)
let overrun = kern (v : int32 vector) x -> v.(global_thread_id + 1) <- x
let poke = kern (v : int32 vector) (i : int64) -> v.(i) <- 2
let endless = kern (v : int32 vector) x ->
  v.(1) <- x;
  let mutable y = x in
  for _ = 1 to 2_000_000_000 do y := y * y + 1 done;
  v.(1) <- y
let together = kern (v : int32 vector) x ->
  for _ = 1 to 500_000_000 do v.(1) <- x; block_barrier () done
let digest (v : int32 vector) = reduce (+) 0 (init (length v) (fun i -> v.(i) * (2 * i + 1)))
"""
FATES = {
    "partly": "may be partly updated",
    "restored": "went back to before this cell's first launch",
    "older": "went back to when the host last",
    "lost": "did not survive",
}


def digest(values):
    return int((values * (2 * numpy.arange(len(values), dtype="int32") + 1)).sum(dtype="int32"))


@dataclass
class Modelled:
    # What it has held since the host was last known to have it; the last is current.
    states: list = field(default_factory=list)

    @property
    def values(self):
        return self.states[-1]


class Soak:
    def __init__(self, kernel, device, folder, seed):
        self.kernel, self.device, self.folder, self.random = kernel, device, folder, random.Random(seed)
        self.vectors, self.seen, self.has_rust = {}, Counter(), bool(shutil.which("cargo"))
        self.sarek(DEFINITIONS)
        self.weights = {
            self.make: 10, self.scale: 25, self.mix: 12, self.write_on_host: 8, self.read_on_host: 6,
            self.bad_index: 8, self.refusal: 6, self.interrupt: 6, self.kill_idle_worker: 1, self.kill_busy_worker: 1,
        }  # fmt: skip
        if device["kind"] in SPIN_IN_C:
            kernel.run(SPIN_IN_C[device["kind"]])
            self.weights |= {self.wild_write: 1, self.interrupt_c: 0.5}
        if self.has_rust:
            kernel.run("let mut cells = 0u32;")
            self.rust_cells = 0
            self.weights |= {self.write_from_rust: 1.5, self.end_rust: 1.5, self.interrupt_rustc: 1}

    def step(self, action=None):
        while missing := [name for name in NAMES if name not in self.vectors]:
            self.make(missing[0])
        action = action or self.random.choices(list(self.weights), list(self.weights.values()))[0]
        self.seen[action.__name__] += 1
        action(self.random.choice(NAMES))
        printed = self.sarek("\n".join(f"print (digest {name})" for name in self.vectors) or "()").stream()
        wanted = [digest(vector.values) for vector in self.vectors.values()]
        assert [int(line) for line in printed.split()] == wanted, action.__name__

    def sarek(self, code, flags=""):
        return self.kernel.run(f"%%sarek --quiet {flags}\n{code}")

    def number(self):
        return self.random.randrange(1, 1000)

    def anywhere(self):
        return self.random.choice(["", "", "", "--device cpu"])

    def fetch(self, name):
        self.sarek(f'save "{self.folder}/fetched.npy" {name}')
        return numpy.load(self.folder / "fetched.npy")

    def changed(self, name, where, value):
        values = self.vectors[name].values.copy()
        values[where] = value
        return values

    def disturb(self, code, disturbance):
        request = self.kernel.client.execute(code)
        self.kernel.wait_for("started")
        time.sleep(self.random.choice([0, 0.002, 0.02, 0.1]))
        disturbance()
        return self.kernel.collect(request)

    def reconcile(self, outcome, cause, unfinished=None):
        """`unfinished` has what some vectors would hold, had the cell got as far as it could."""
        assert len(outcome.contents("error")) == 1
        assert re.search(cause, outcome.reply["evalue"]), outcome.error
        for fate, words in FATES.items():
            lines = [line for line in outcome.error.splitlines() if re.search(words, line)]
            for name in re.findall(r"`(v\d)`", " ".join(lines)):
                self.seen[fate] += 1
                if fate == "lost":
                    assert "contents were lost" in self.kernel.execute(f"%sarek {name}.(0)").error
                    del self.vectors[name]
                    continue
                found, model = self.fetch(name), self.vectors[name]
                if fate == "partly":
                    assert ((found == model.values) | (found == (unfinished or {}).get(name, model.values))).all()
                else:
                    assert any((found == state).all() for state in model.states[-1 if fate == "restored" else 0 :])
                model.states = [found]

    # Ordinary cells

    def make(self, name):
        length, first = self.random.choice(LENGTHS), self.number()
        self.sarek(f"let first = {first}\nlet {name} = init {length} (fun i -> first + i)", self.anywhere())
        self.vectors[name] = Modelled([first + numpy.arange(length, dtype="int32")])

    def scale(self, name):
        by, model = self.number(), self.vectors[name]
        self.sarek(f"run scale {name} {by}", self.anywhere())
        model.states.append(model.values * 3 + by)

    def mix(self, name):
        other, model = self.random.choice([each for each in NAMES if each != name]), self.vectors[name]
        self.sarek(f"run mix {name} {other}", self.anywhere())
        model.states.append(model.values + numpy.resize(self.vectors[other].values, len(model.values)))

    def write_on_host(self, name):
        value = self.number()
        self.sarek(f"{name}.(2) <- {value}")
        self.vectors[name].states = [self.changed(name, 2, value)]

    def read_on_host(self, name):
        assert (self.fetch(name) == self.vectors[name].values).all()
        del self.vectors[name].states[:-1]

    def write_from_rust(self, name):
        value, self.rust_cells = self.number(), self.rust_cells + 1
        assert self.kernel.run(f"{name}.write()?[3] = {value}; cells += 1; cells").shown == str(self.rust_cells)
        self.vectors[name].states = [self.changed(name, 3, value)]

    # Faults

    def bad_index(self, name):
        value = self.number()
        outcome = self.kernel.execute(f"%%sarek {self.anywhere()}\nrun overrun {name} {value}; run scale v0 1")
        self.reconcile(outcome, "is out of bounds for `v`", {name: self.changed(name, slice(1, None), value)})

    def refusal(self, name):
        code, cause = self.random.choice([
            (f"let {name} = zeros 1_000_000_000_000L", "no room"),
            (f"run scale {name} 1 ~block:100_000", "threads in a block"),
            (f"{name}.(-1) <- 1", "out of bounds"),
            (f"let {name} = make (1 / 0) 1", "by zero"),
            (f"run scale {name} 1.5", "int32"),
        ])  # fmt: skip
        self.reconcile(self.kernel.execute(f"%sarek {code}"), cause)

    def long_cell(self, name, disturbance, cause, forms):
        value = self.number()
        code = self.random.choice(forms).format(f"{name} {value}", name, value)
        outcome = self.disturb(f'%%sarek\nprint "started"\n{code}', disturbance)
        self.reconcile(outcome, cause, {name: self.changed(name, 1, value)})

    def interrupt(self, name):
        forms = ["run endless {} ~threads:1", "run together {} ~threads:1", "while true do {1}.(1) <- {2} done"]
        forms.append("while true do fill (sub {1} 1 1) {2} done")
        self.long_cell(name, self.kernel.manager.interrupt_kernel, "interrupted", forms)

    def interrupt_c(self, name):
        code = '%%sarek\nlet spun = make 4 30\nprint "started"\nrun spin spun ~threads:1 ~block:1'
        self.reconcile(self.disturb(code, self.kernel.manager.interrupt_kernel), "interrupted")

    def wild_write(self, name):
        code = f"%%sarek --unchecked\nrun poke {name} 0L; run poke {name} 0x1000_0000_0000"
        self.reconcile(self.kernel.execute(code), "was reset", {name: self.changed(name, 0, 2)})

    def kill_busy_worker(self, name):
        forms = ["run endless {} ~threads:1"]
        self.long_cell(name, lambda: kill(descendants(self.kernel, "worker")), "was reset", forms)
        self.probe(most_errors=1)

    def kill_idle_worker(self, _):
        kill([self.random.choice(descendants(self.kernel, "worker"))])
        self.probe(most_errors=1)

    def probe(self, most_errors):
        outcomes = []
        for flags in ("", "--device cpu"):
            outcomes.append(self.kernel.execute(f"%%sarek --quiet {flags}\nignore (iota 4)"))
            if outcomes[-1].error:
                self.reconcile(outcomes[-1], "was reset")
        assert sum(bool(outcome.error) for outcome in outcomes) <= most_errors

    def interrupt_rustc(self, name):
        """The interrupt comes during the build, most often late. If the cell has begun to run, it waits for it."""
        reading, model = f"({name}.read()?[3], cells)", self.vectors[name]
        wanted, began = f"({model.values[3]}, {self.rust_cells})", time.monotonic()
        self.kernel.run(reading + ";")
        build_seconds, value = time.monotonic() - began, self.number()
        code = f"{name}.write()?[2] = {value}; cells += 1; while std::hint::black_box(true) {{ }};"
        request = self.kernel.client.execute(code)
        self.kernel.wait_for("busy")
        time.sleep(build_seconds * self.random.triangular(0.2, 1.1, 0.9))
        self.kernel.manager.interrupt_kernel()
        self.reconcile(self.kernel.collect(request), "interrupted", {name: self.changed(name, 2, value)})
        assert self.kernel.run(reading).shown == wanted

    def end_rust(self, name):
        value = self.number()
        start = f'cells += 1; {name}.write()?[3] = {value}; println!("started");'
        spin = f"{start} while std::hint::black_box(true) {{}}"

        def kill_runner():
            kill([max(descendants(self.kernel, "rust-runner"), key=lambda process: len(process.children()))])

        outcome, cause = self.random.choice([
            lambda: (self.kernel.execute(start + "unsafe { (8 as *mut u8).write_volatile(1) };"), "SIGSEGV"),
            lambda: (self.disturb(spin, self.kernel.manager.interrupt_kernel), "interrupted"),
            lambda: (self.disturb(spin, kill_runner), "SIGKILL"),
        ])()  # fmt: skip
        self.reconcile(outcome, cause, {name: self.changed(name, 3, value)})
