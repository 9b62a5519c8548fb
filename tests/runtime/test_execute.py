from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Barrier, get_ident

import pytest

from oculomics.errors import BadInputError
from oculomics.runtime import local
from oculomics.runtime.artifacts import In, ModelOut, Out, Record, Table
from oculomics.runtime.execute import execute
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Run, Source, step
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local


@dataclass
class Number(Source):
    path: Path

    def fingerprint(self):
        return self.run.workspace.digests.of_files([self.path])


@step(image="analysis")
def read(source: Number, value: Out[Record]):
    value.write(int(source.path.read_text()))


@step(image="analysis")
def scale(value: In[Record], scaled: ModelOut[Record], *, factor: int):
    scaled.write(value.read() * factor)


@pytest.fixture(params=["tmp_path", "bucket"])
def run(tmp_path, request):
    (tmp_path / "file").touch()
    workspace = Workspace(request.getfixturevalue(request.param) / "workspace").open()
    return Run("run", workspace, tmp_path / "file", Local(tmp_path / "file"))


@pytest.fixture
def number(tmp_path):
    (tmp_path / "number").write_text("2")
    return tmp_path / "number"


def planned(number, factor=10):
    plan = Plan()
    plan.add(scale, value=plan.add(read, source=Number(number))["value"], factor=factor)
    return plan


def walk(plan, run):
    outcomes = {node.id: outcome for node, outcome in local.walk(plan, run)}
    stored = outcomes["scale"].outputs["scaled"]
    result = run.workspace.store / stored.path
    return [name for name, outcome in outcomes.items() if not outcome.cached], result


def test_only_steps_whose_inputs_or_settings_changed_run_again(run, number):
    assert walk(planned(number), run)[0] == ["read", "scale"]
    assert walk(planned(number), run)[0] == []
    assert walk(planned(number, factor=3), run)[0] == ["scale"]
    number.write_text("02")
    assert walk(planned(number), run)[0] == ["read"]
    number.write_text("03")
    ran, result = walk(planned(number), run)
    assert (ran, result.read()) == (["read", "scale"], b"30")


def test_a_moved_input_is_still_cached(run, number):
    walk(planned(number), run)
    assert walk(planned(number.rename(number.with_name("moved"))), run)[0] == []


def test_a_preview_runs_nothing(run, number):
    def states(plan):
        return [state for _, state, _ in local.preview(plan, run, "study")]

    assert states(planned(number)) == states(planned(number)) == ["would run", "waits"]
    walk(planned(number), run)
    assert states(planned(number, factor=3)) == ["cached", "would run"]


@pytest.mark.parametrize("damage", [lambda file: file.remove(), lambda file: file.write(b"99")])
def test_a_damaged_result_is_computed_again(run, number, damage):
    damage(walk(planned(number), run)[1])
    ran, result = walk(planned(number), run)
    assert (ran, result.read()) == (["scale"], b"20")


def test_a_step_that_fails_or_writes_nothing_commits_nothing(run):
    @step(image="analysis")
    def crash(value: Out[Record]):
        value.write(1)
        raise OSError("disk full")

    @step(image="analysis")
    def idle(value: Out[Record]):
        pass

    for broken, message in ((crash, "disk full"), (idle, "without writing value")):
        with pytest.raises((OSError, RuntimeError), match=message):
            execute(Plan().add(broken), run)
        assert run.receipts.result(broken.name) is None
    assert not run.workspace.store.names()


def test_an_input_that_changes_under_a_step_is_not_cached(run, number):
    @step(image="analysis")
    def overtaken(source: Number, value: Out[Record]):
        value.write(source.path.read_text())
        source.path.write_text("5")

    with pytest.raises(RuntimeError, match="changed while"):
        execute(Plan().add(overtaken, source=Number(number)), run)


def test_the_loser_of_a_race_adopts_the_winner(run):
    both_started = Barrier(2, timeout=60)

    @step(image="analysis")
    def differ(value: Out[Record]):
        both_started.wait()
        value.write(get_ident())

    node = Plan().add(differ)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda name: execute(node, replace(run, id=name)), "ab")
    assert first == second
    assert sum(name.endswith("value.json") for name in run.workspace.store.names()) == 1


def test_a_node_cannot_run_before_its_inputs(run, number):
    with pytest.raises(RuntimeError, match="needs read"):
        execute(planned(number).nodes["scale"], run)


def test_a_run_stops_if_its_files_are_rewritten(run, number):
    first, second = planned(number).nodes.values()
    execute(first, run)
    run.release_file.write(b"another release")
    with pytest.raises(BadInputError, match="has changed since this run began"):
        execute(second, run)


def test_a_plan_refuses_wrong_wiring():
    @step(image="analysis")
    def tabulate(table: Out[Table]):
        pass

    plan = Plan()
    table = plan.add(tabulate)["table"]
    with pytest.raises(TypeError, match="must be a Record"):
        plan.add(scale, value=table, factor=1)
    with pytest.raises(TypeError, match="factor"):
        plan.add(scale, value=None)
    with pytest.raises(ValueError, match="already has"):
        plan.add(tabulate)


def test_a_newer_workspace_is_refused(run):
    (run.workspace.root / "format").write(b"2")
    with pytest.raises(BadInputError, match="Upgrade"):
        run.workspace.open()


def test_a_run_stops_if_someone_withdraws_during_it(run, number):
    first, second = planned(number).nodes.values()
    execute(first, run)
    (run.workspace.withdrawals / "list.txt").write(b"9000001")
    with pytest.raises(BadInputError, match="has changed since this run began"):
        execute(second, run)


def test_a_preview_says_what_changed_since_the_last_published_run(run, number):
    def reasons(plan):
        return [why for _, _, why in local.preview(plan, run, "study")]

    _, result = walk(planned(number), run)
    about = run.require_latest("study", "release")
    (run.workspace.published / "study").write(about.model_dump_json().encode())
    assert reasons(planned(number, factor=3)) == ["", "the setting `factor` changed"]
    result.remove()
    assert reasons(planned(number)) == ["", "its result was removed or damaged"]
    number.write_text("3")
    assert reasons(planned(number)) == ["the input `source` changed", "for read"]
