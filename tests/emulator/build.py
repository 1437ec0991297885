"""Builds one generated CUDA kernel for the emulator. Usage: build.py SOURCE LIBRARY."""

import re
import subprocess
import sys
from pathlib import Path

OPERAND = re.compile(r'"([=+]?)[rlfd]"\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)')


def emulated(statement):
    operands = [f"{'output' if sign else 'input'}({value})" for sign, value in OPERAND.findall(statement[2])]

    def as_an_operand(register):
        operands.append(f"output(hidden[threadIdx.x][{register[1]}])")
        return f"%{len(operands) - 1}"

    text = re.sub(r"hidden(\d+)", as_an_operand, statement[1])
    return f'{{ Operand operands[] = {{{", ".join([*operands, "{}"])}}}; emulate("{text}", operands); }}'


source, library = sys.argv[1:]
text = re.sub(r'asm(?: volatile)?\("([^"]*)"([^;]*);', emulated, Path(source).read_text())
text = re.sub(r"extern __shared__ .* shared_memory\[\];", "char* shared_memory = emulated_shared;", text)
entry = re.search(r"__global__.*\n(\w+)\(", text)[1]
text += f'\nextern "C" void run_thread(void** arguments) {{ call({entry}, arguments); }}\n'
text += f'extern "C" const unsigned long* argument_sizes() {{ return sizes_of({entry}); }}\n'
checks = ["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]
options = ["-shared", "-fPIC", "-w", "-DIS_A_KERNEL", "-include", Path(__file__).with_name("cuda.h"), *checks]
subprocess.run(["c++", *options, "-xc++", "-", "-o", library], input=text, text=True, check=True)
