"""The rules of docs/architecture.md that import-linter cannot state."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports(folder):
    nodes = [node for path in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return names | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


def test_tests_and_benchmarks_do_not_import_each_other():
    helpers = {"tests", *(path.stem for path in (ROOT / "tests/helpers").glob("*.py"))}
    for folder, others in (("tests", {"benchmarks"}), ("benchmarks", helpers), ("synthetic", {"benchmarks", *helpers})):
        assert not {name.split(".")[0] for name in imports(folder)} & others


def test_the_registered_analysis_imports_only_the_public_api():
    ours = {name for name in imports("analysis") if name.startswith("filable")}
    assert ours and ours <= {"filable", "filable.stats", "filable.publication"}


def test_private_api_stays_in_its_modules():
    private = re.compile(r"hydra\._internal|ops\.mkldnn|submitit\.core|submitit\.local|torch\._")
    users = {path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text())}
    assert users == {"hydra_private.py", "submitit_private.py", "torch_private.py"}


def test_the_gpu_benchmark_needs_only_torch_and_numpy():
    script = "import sys, benchmarks.engine; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"hydra", "omegaconf", "pydantic", "pandas", "xarray", "tokenizers", "safetensors"} & set(loaded)


def test_another_hydra_program_does_not_get_our_launchers(tmp_path):
    (program := tmp_path / "other.py").write_text("""
import sys, hydra
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None)
def main(_):
    print(HydraConfig.get().launcher._target_, [name for name in sys.modules if "filable" in name.split(".")[0]])

main()
""")
    output = subprocess.check_output(
        [sys.executable, program, "hydra/launcher=submitit_local"], cwd=tmp_path, text=True
    )
    assert output.strip() == "hydra_plugins.hydra_submitit_launcher.submitit_launcher.LocalLauncher []"
