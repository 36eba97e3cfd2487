"""After each fault, the next run gives the claims of an undisturbed one and redoes no finished work."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import xarray as xr
from kills import kill_and_resume, kill_while_drawing
from sweeps import N_CELLS, Child, Sweep, assert_same_claims, fault

from filable.engine.native import NativeEngine


def test_fifty_kills_at_random_moments(sweep, finished):
    child = Child(kill_and_resume, sweep, finished, 50)
    assert child.wait(seconds=600) == 0, child.output[-3000:]


def test_a_kill_while_the_bar_is_drawn_blocks_no_other_process():
    assert Child(kill_while_drawing).wait(seconds=60) == 0


def test_ctrl_c_says_how_to_resume(sweep, undisturbed, capsys):
    child = sweep.start(*sweep.stall())
    sweep.stalled(1)
    assert sweep.status() == 0
    assert f"1 done, {N_CELLS - 1} running, 0 failed, 0 pending" in capsys.readouterr().out
    child.signal(signal.SIGINT)
    assert child.wait() == 130
    assert "run the same command again" in child.output and "Traceback" not in child.output
    assert sweep.status() == 0
    assert f"1 done, 0 running, 0 failed, {N_CELLS - 1} pending" in capsys.readouterr().out
    assert int((sweep.results()["status"] == "pending").sum()) == 4 * (N_CELLS - 1)
    sweep.assert_resumes(undisturbed)


def test_a_full_disk_stops_the_sweep_with_its_cause(sweep, undisturbed):
    child = sweep.start(*fault("FullDisk"))
    assert child.wait() == 2
    assert f"cannot write to the store {sweep.store}" in child.output and "Traceback" not in child.output
    assert len(sweep.files("*.curves")) == 1 and not list(sweep.folder.rglob("*.tmp"))
    sweep.assert_resumes(undisturbed)


def test_a_read_only_store_is_read_but_never_computed_for(resumed, undisturbed):
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not (shutil.which("setpriv") and subprocess.run([*as_user, "true"]).returncode == 0):
        pytest.skip("root can write anywhere, and setpriv cannot take that away here")
    commands = [resumed.command(), resumed.command("seed=7")]
    script = f"import sys; from filable.cli import main; print(*map(main, {commands}), 'torch' in sys.modules)"
    resumed.store.chmod(0o555)
    run = subprocess.run([*as_user, sys.executable, "-c", script], capture_output=True, text=True)
    resumed.store.chmod(0o755)
    assert run.stdout.splitlines()[-1] == "0 2 False", run.stderr
    assert "cannot write to the store" in run.stderr and "Permission denied" in run.stderr
    assert_same_claims(resumed.results(), undisturbed)


def test_two_sweeps_share_one_store_at_once(sweep, undisturbed, tmp_path):
    other = Sweep(sweep.model, tmp_path / "other")
    children = [sweep.start(*sweep.stall()), other.start(*other.stall(), f"store={sweep.store}")]
    for each in (sweep, other):
        each.stalled(1)
    for each in (sweep, other):
        each.release()
    assert [child.wait() for child in children] == [0, 0]
    assert_same_claims(sweep.results(), undisturbed)
    assert_same_claims(other.results(), undisturbed)


@pytest.mark.parametrize("kind", ["raises", "nan"])
def test_one_faulty_cell_fails_alone(kind, sweep, undisturbed, monkeypatch, capsys):
    faulty = {"objective": "logit_diff", "ablation": "resample", "corruption": "abc", "seed": 1}
    scores = NativeEngine.scores

    def spoiled(engine, prompts, cells):
        for cell, values in scores(engine, prompts, cells):
            if (cell.objective.name, cell.ablation.name, cell.corruption, cell.seed) == tuple(faulty.values()):
                if kind == "raises":
                    raise ValueError("a planted fault")
                values = values * np.nan
            yield cell, values

    with monkeypatch.context() as patch:
        patch.setattr(NativeEngine, "scores", spoiled)
        assert sweep.run() == 1
    cause = "a planted fault" if kind == "raises" else "NaN"
    results = sweep.results()
    assert (results["status"].sel(faulty) == "failed").all() and cause in results["cause"].sel(faulty).item()
    assert int((results["status"] != undisturbed["status"]).sum()) == 4
    assert cause in capsys.readouterr().err

    assert sweep.status() == 1
    output = capsys.readouterr().out
    assert f"{N_CELLS - 1} done, 0 running, 1 failed" in output and "corruption=abc variant=abba seed=1" in output
    with open(output.partition("log: ")[2].splitlines()[0]) as log:
        assert "Traceback" in log.read()
    sweep.assert_resumes(undisturbed)


def test_out_of_memory_gives_smaller_chunks_and_the_same_results(sweep, undisturbed, monkeypatch):
    refused, scores = [], NativeEngine.scores

    def cramped(engine, prompts, cells):
        if engine.chunk_tokens > 64:
            refused.append(engine.chunk_tokens)
            torch.empty(2**60, dtype=torch.uint8)
        yield from scores(engine, prompts, cells)

    monkeypatch.setattr(NativeEngine, "scores", cramped)
    sweep.assert_resumes(undisturbed)
    assert refused


def test_the_same_command_repeats_bit_for_bit_and_its_order_changes_no_claim(sweep, undisturbed, tmp_path):
    assert sweep.run() == 0
    xr.testing.assert_equal(sweep.results(), undisturbed)
    other = Sweep(sweep.model, tmp_path / "other")
    assert other.run("objective=ieg,prob,logit_diff", "ablation=zero,resample", "seed=1,0") == 0
    same = {axis: undisturbed[axis].values for axis in ("objective", "ablation", "seed")}
    assert_same_claims(other.results().sel(same), undisturbed)
