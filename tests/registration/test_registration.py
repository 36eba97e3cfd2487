"""A user's own pre-registered project, from the lock to the quoted figures, and each way of departing from it."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from sweeps import GRID

from filable.cli import main
from filable.registration.quotes import table
from filable.results.dataset import open_results, write_results

PUBLISHED = Path("multirun/results/quick")
ANALYSIS = """
def counts(studies):
    return [{"Claim": row["claim"], "Count": row["count"]} for row in studies["quick"].report["classes"]]
"""
README = """# Ours
F is <!--= quick.flip_rate -->0.00<!--/-->, or <!--= quick.flip_rate -->0%<!--/-->, and it is
at α = 0.2 <!--= quick.verdict."0.2" --><!--/-->. Write `<!--= study.key -->` before a figure.

<!--= mine.counts --><!--/-->
"""


def commit():
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "PREREG.md", "prereg.lock", "DEVIATIONS.md"], ["commit", "-qm", "Lock"]):
        subprocess.run(["git", *identity, *command], check=True)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


@pytest.fixture(scope="module")
def command(tiny_model):
    return ["discover", *GRID, "threshold=tau10,mine", "--config-dir", "conf", f"model.name={tiny_model}"]


@pytest.fixture(scope="module")
def verified(command, tmp_path_factory):
    with chdir(root := tmp_path_factory.mktemp("project")):
        Path("analysis").mkdir()
        Path("conf/threshold").mkdir(parents=True)
        Path("conf/threshold/mine.yaml").write_text("tau: 0.3\nsource: ours\n")
        Path("analysis/mine.py").write_text(ANALYSIS)
        Path("PREREG.md").write_text(f"We expect F above 0.2.\n\n```sh\nfilable {shlex.join(command)}\n```\n")
        Path("DEVIATIONS.md").write_text("# Deviations\n")
        Path("README.md").write_text(README)
        assert main(["lock"]) == 0
        commit()
        assert main([*command, "hydra.sweep.dir=sweep"]) == 0
        assert main(["publish", "sweep"]) == 0
        assert main(["verify", "--update"]) == 0
    return root


@pytest.fixture
def project(verified, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(verified, tmp_path / "copy"))


@pytest.fixture
def failure(project, capsys):
    def verify(status=1):
        capsys.readouterr()
        assert main(["verify"]) == status
        return capsys.readouterr().err

    return verify


def record_deviation(error):
    entry = error[error.index("## ") :].replace("Reason:", "Reason: a slip").replace("seen:", "seen: yes")
    append("DEVIATIONS.md", "\n" + entry)


def test_a_project_that_kept_to_its_plan_verifies_in_any_checkout(project):
    report = json.loads((PUBLISHED / "report.json").read_text())
    head = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True).stdout.strip()
    assert report["registration"]["as_registered"] and report["registration"]["lock_commit"] == head
    assert "Run as registered." in (PUBLISHED / "report.html").read_text()
    assert open_results(PUBLISHED).identical(open_results("sweep").drop_vars("score"))
    readme, flips = Path("README.md").read_text(), report["flip_rate"]
    assert f">{flips:.2f}<" in readme and f">{flips:.0%}<" in readme and ">not filable<" in readme
    assert f"| {report['modal_claim']} | {report['n_modal']} |" in readme

    edit("conf/threshold/mine.yaml", "ours", "another citation")
    for path in [*Path().glob("*.md"), Path("prereg.lock"), Path("analysis/mine.py"), PUBLISHED / "report.html"]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert main(["verify"]) == 0
    assert main(["lock"]) == 0


def test_an_update_changes_the_figures_of_a_page_and_nothing_else(project):
    right = Path("README.md").read_bytes().replace(b"\n", b"\r\n")
    Path("page.txt").write_bytes(right.replace(b"-->0.", b"-->1.", 1))
    Path("README.md").unlink()
    Path("README.md").symlink_to("page.txt")
    assert main(["verify", "--update"]) == 0
    assert Path("README.md").is_symlink() and Path("page.txt").read_bytes() == right


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("PREREG.md", "0.2.", "0.1.", "PREREG.md was changed after the lock"),
        ("analysis/mine.py", '"count"', '"share"', "analysis/mine.py was changed after the lock"),
        ("conf/threshold/mine.yaml", "0.3", "0.4", "threshold.mine.tau is 0.4, and the lock has 0.3"),
        ("PREREG.md", "-m", "-m claim_map.even_margin=0.2", "claim map of quick was changed"),
        ("PREREG.md", "-m", "-m objective=nothing", "PREREG.md"),
        ("README.md", "-->0.", "-->1.", "README.md, line 2, quick.flip_rate: it says '1."),
        ("README.md", "not filable", "filable", "it says 'filable', and the results give 'not filable'"),
        (
            "README.md",
            "|---|---|\n",
            "|---|---|\n| late/sparse | 99 |\n",
            "mine.counts: it says '| late/sparse | 99 |'",
        ),
        ("README.md", "quick.flip_rate", "quick.flips", "there is no 'flips'"),
        ("README.md", "quick.flip_rate", "slow.flip_rate", "the study slow is not published"),
        (PUBLISHED / "specifications.csv", ",ok,", ",ok,x", "specifications.csv: line"),
        (PUBLISHED / "report.json", '"flip_rate": 0.', '"flip_rate": 1.', "report.json: flip_rate is 1."),
        (PUBLISHED / "report.html", "<h1>Not filable", "<h1>Filable", "report.html: the verdict shows 'Filable"),
        (PUBLISHED / "report.html", '"value">', '"value">9', "report.html: a tile shows '9"),
        (PUBLISHED / "report.html", '"number">0.', '"number">9.', "report.html: table "),
    ],
)
def test_an_edit_is_named(path, old, new, cause, failure):
    edit(path, old, new)
    assert cause in failure()


@pytest.mark.parametrize(("name", "value"), [("claim", "late/forged"), ("n_edges", 7), ("status", "discarded")])
def test_an_edit_of_the_results_is_named_even_if_all_else_is_made_from_it(name, value, failure):
    results = open_results(PUBLISHED).copy(deep=True)
    results[name] = results[name].astype(object if isinstance(value, str) else float)
    results[name].values[tuple(at[0] for at in (results["status"] == "ok").values.nonzero())] = value
    write_results(results, PUBLISHED / "results.nc")
    assert f"results.nc: the {name} at objective=" in failure()


def test_a_change_passes_once_an_entry_records_its_hash_and_the_entry_cannot_be_changed(failure):
    append("analysis/mine.py", "# A remark.\n")
    Path("analysis/late.py").write_text("")
    error = failure()
    assert "analysis/late.py was added" in error
    assert main(["lock"]) == 2
    append("DEVIATIONS.md", "\n" + error[error.index("## ") :])
    assert "needs a line `Reason: …`" in failure(2)
    edit("DEVIATIONS.md", "Reason:", "Reason: a slip")
    assert "Result seen" in failure(2)
    edit("DEVIATIONS.md", "seen:", "seen: no")
    failure(0)
    commit()

    append("analysis/mine.py", "# Another.\n")
    error = failure()
    assert "analysis/mine.py was changed" in error and "late.py" not in error
    record_deviation(error)
    edit("DEVIATIONS.md", "seen: no", "seen: yes")
    assert failure().count("failed: ") == 1 and "append-only" in failure()


def test_locking_again_does_not_launder_a_change(failure):
    edit("PREREG.md", "0.2.", "0.1.")
    Path("prereg.lock").unlink()
    assert main(["lock"]) == 0
    assert "ran under another lock" in failure()


def test_an_edited_lock_is_refused_before_a_run(command, failure):
    edit("prereg.lock", '"tau": 0.3', '"tau": 0.4')
    assert "was edited" in failure(2)
    assert main(command) == 2


def test_a_run_that_departs_says_how_and_needs_an_entry(command, failure, capsys):
    assert main([*command, "metric=logit_diff", "seed=0", "hydra.sweep.dir=other"]) == 0
    assert "seed is [0], and the lock has [0, 1]" in capsys.readouterr().out
    before = (PUBLISHED / "results.nc").read_bytes()
    assert main(["publish", "other"]) == 2 and (PUBLISHED / "results.nc").read_bytes() == before
    assert main(["publish", "other", "--replace"]) == 0
    assert [path.read_bytes() for path in Path("multirun/replaced/quick").iterdir()] == [before]
    recorded = json.loads((PUBLISHED / "report.json").read_text())["registration"]
    assert not recorded["as_registered"]
    assert "metric.comprehensiveness is registered, and left out" in recorded["differences"]
    assert "Not run as registered" in (PUBLISHED / "report.html").read_text()
    record_deviation(failure())
    assert main(["verify", "--update"]) == 0


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ([], None),
        (["--claim-map", "default", "--where", "seed=0,1", "--granularity", "medium"], None),
        (["--claim-map", "paper"], "the claim map paper was chosen after the run"),
        (["--where", "seed=0"], "the slice seed=0 was chosen after the run"),
        (["--granularity", "coarse"], "the claim (overseer, coarse) was chosen after the run"),
        (["--addressee", "affected"], "the claim (affected, medium) was chosen after the run"),
        (["--alpha", "0.9"], "α = 0.9 was chosen after the run"),
    ],
)
def test_a_choice_made_after_the_run_is_a_difference(project, options, difference, capsys):
    main(["check", "sweep", *options])
    assert (f"Not run as registered: {difference}" if difference else "Run as registered.") in capsys.readouterr().out


def test_a_report_of_a_slice_is_not_as_registered(project, no_pictures):
    assert main(["report", "sweep", "--where", "metric=logit_diff", "--out", "out"]) == 0
    assert not json.loads(Path("out/report.json").read_text())["registration"]["as_registered"]
    assert "Run as registered" not in Path("out/report.html").read_text()


def test_a_study_that_no_lock_names_is_not_pre_registered_and_breaks_nothing(project, command, capsys, no_pictures):
    Path("conf/study").mkdir()
    Path("conf/study/aside.yaml").write_text("# @package _global_\ndefaults: [quick]\n")
    assert main([*command, "study=aside", "hydra.sweep.dir=aside"]) == main(["publish", "aside"]) == 0
    assert "Lock" not in capsys.readouterr().out
    assert main(["verify"]) == 0
    assert re.search("aside: .*Not pre-registered", capsys.readouterr().out)


def test_a_run_under_todays_rules_is_not_as_registered_under_the_first(monkeypatch, tmp_path, capsys):
    for name in ("PREREG.md", "prereg.lock"):  # without the second round, whose ioi is nearer
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    registered = ["-m", "study=ioi", "seed=0,1", "task.n_discovery=32", "task.n_eval=32"]
    assert (
        main(["discover", *registered, "dry_run=true", f"hydra.sweep.dir={tmp_path}", f"store={tmp_path}/store"]) == 0
    )
    assert re.search("^Lock +the rules are version 2, and the lock has version 1$", capsys.readouterr().out, re.M)


def test_under_a_lock_a_claim_functions_missing_file_is_named(project, command, capsys):
    assert main([*command, "dry_run=true", "+claim_map.function=absent.py:claim"]) == 2
    assert f"absent.py:claim, and there is no file {Path.cwd() / 'absent.py'}" in capsys.readouterr().err


def test_the_plan_says_what_the_lock_does_not_cover(failure, command, capsys):
    def lock_line(*overrides):
        assert main([*command, "dry_run=true", *overrides]) == 0
        return re.search(r"^Lock +(.*)", capsys.readouterr().out, re.M)[1]

    assert lock_line("device=cpu", "store=elsewhere", "seed=1,0") == "as registered"
    assert lock_line("sample=3") == "sample is 3, and the lock has null"
    shutil.rmtree(".git")
    assert lock_line() == "the lock was not committed"
    append("PREREG.md", "More.\n")
    assert lock_line() == "PREREG.md is not as it was locked"
    record_deviation(failure())
    assert lock_line() == "PREREG.md is not as it was locked, which DEVIATIONS.md records"


@pytest.mark.parametrize(
    ("prereg", "message"),
    [
        (None, "there is no PREREG.md"),
        ("We will run `filable discover -m` soon.", "registers no study"),
        ("python discover.py study=quick", "needs -m"),
        ("filable discover -m study=slow", "there is no study 'slow'"),
        ("filable discover -m study=quick\n$ filable discover -m \\\n  study=quick seed=3", "two different commands"),
    ],
)
def test_a_plan_that_cannot_be_locked_is_refused(prereg, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if prereg:
        Path("PREREG.md").write_text(prereg)
    assert main(["lock"]) == 2
    assert message in capsys.readouterr().err and not Path("prereg.lock").exists()


def test_a_changed_claim_function_departs_from_the_lock(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("def claim(circuit, addressee, granularity):\n    return 'one'\n")
    Path("PREREG.md").write_text("filable discover -m study=quick +claim_map.function=mine.py:claim\n")
    assert main(["lock"]) == 0 and main(["verify"]) == 0
    edit("mine.py", "one", "two")
    assert main(["verify"]) == 1
    assert "claim map of quick was changed" in capsys.readouterr().err


def test_an_unfinished_sweep_is_not_published(project, capsys):
    results = open_results("sweep").load()
    results["status"].values[results["status"].values == "discarded"] = "pending"
    write_results(results, Path("unfinished.nc"))
    assert main(["publish", "unfinished.nc", "--replace"]) == 2
    assert "pending" in capsys.readouterr().err


def test_a_run_without_claims_does_not_keep_the_curve_of_the_one_it_replaces(project):
    results = open_results("sweep").load()
    results["status"].values[results["status"].values == "ok"] = "discarded"
    results["claim"].values[:] = ""
    write_results(results, Path("empty.nc"))
    assert (PUBLISHED / "specification_curve.png").exists()
    assert main(["publish", "empty.nc", "--replace"]) == 0
    assert not (PUBLISHED / "specification_curve.png").exists()


def test_a_claim_stays_text_in_a_quoted_table():
    assert table([{"Claim": "<img>|[a](b)\n`c`"}]).endswith(r"| \<img>\|[a\](b) \`c\` |")


def run_second_round(second):
    Path("PREREG-2.md").write_text(f"We expect the same again.\n\n```sh\nfilable {shlex.join(second)}\n```\n")
    assert main(["lock"]) == 0
    subprocess.run(["git", "add", "PREREG-2.md", "prereg-2.lock"], check=True)
    commit()
    assert main([*second, "hydra.sweep.dir=second"]) == 0


def test_a_second_round_leaves_the_first_as_it_was(project, command, failure, no_pictures):
    first = {path: path.read_bytes() for path in [Path("prereg.lock"), *PUBLISHED.iterdir()] if path.is_file()}
    run_second_round([*command, "seed=2,3"])
    assert main(["publish", "second"]) == 0
    assert main(["verify"]) == 0
    assert json.loads(Path("multirun/results/quick-2/report.json").read_text())["registration"]["as_registered"]
    assert all(path.read_bytes() == content for path, content in first.items())
    edit("PREREG-2.md", "the same", "more")
    assert "PREREG-2.md was changed after the lock" in failure()


def test_a_claim_is_locked_with_its_study(project, command, failure, capsys):
    run_second_round([*command, "contains=[2.1,m0]"])
    for options, text in (
        ([], "Run as"),
        (["--contains", "m0,L2H1"], "Run as"),
        (["--contains", "m0"], "chosen after"),
    ):
        capsys.readouterr()
        main(["check", "second", *options])
        assert text in capsys.readouterr().out
    assert main([*command, "contains=m0", "dry_run=true"]) == 0
    assert "Lock          stated" in capsys.readouterr().out
