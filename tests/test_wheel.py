"""What a built wheel holds. `make trial-package` also installs one and runs it."""

import ast
import os
import re
import subprocess
import sys
import zipfile
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "edge"
# Two come from apt on a Pi, and two with pydantic and the ONVIF library; the last is compiled away.
UNDECLARED = {"picamera2", "libcamera", "pydantic_core", "zeep", "cython"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "-w",
        folder,
        ROOT,
    ]
    # These kernels are never run, and optimising them would take most of the time.
    subprocess.run(command, env=os.environ | {"CC": """sh -c 'exec cc "$@" -O0' cc"""}, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        yield wheel


def test_it_holds_the_whole_package_and_nothing_else(wheel):
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for path in SOURCE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    sources = {str(path.relative_to(SOURCE)) for path in files if path.suffix != ".so"}
    compiled = {
        name.removesuffix(".py") + EXTENSION_SUFFIXES[0] for name in sources if name.endswith("_kernel.py")
    }
    assert held == sources | compiled
    assert {"whotalks/demo/clip.mkv", "whotalks/demo/clip.toml", "whotalks/models/manifest.toml"} <= held


def test_it_is_small_and_holds_nobody_elses_models(wheel):
    graphs = [name for name in wheel.namelist() if name.endswith((".onnx", ".tflite", ".pt"))]
    assert graphs == ["whotalks/cues/overlap.tflite"]  # The project's own, from models/overlap/.
    assert max(member.file_size for member in wheel.infolist()) < 2_000_000


def test_it_declares_everything_that_it_imports(wheel):
    [metadata] = [wheel.read(name).decode() for name in wheel.namelist() if name.endswith("/METADATA")]
    declared = set(re.findall(r"^Requires-Dist: ([\w-]+)(?!.*extra == .dev.)", metadata, re.M))
    imported = set()
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                )
                imported.update(name.split(".")[0] for name in names)
    providers = packages_distributions()
    for module in imported - sys.stdlib_module_names - UNDECLARED - {"whotalks"}:
        assert declared & {name.lower().replace("_", "-") for name in providers[module]}, module
