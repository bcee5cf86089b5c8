import multiprocessing

from audit.dying_worker import work_or_die
from audit.scripted_runs import clean, hijacked, page, run, save

from longshadow.audit import workers
from longshadow.audit.judging import audit_file
from longshadow.audit.results import Detail, Settings
from longshadow.audit.workers import audit_files
from longshadow.core.policy.schema import Policy
from longshadow.runtime import engine
from longshadow.transcripts import Problem

SETTINGS = Settings(Policy(), detail=Detail.CALLS)


def test_a_data_set_is_shared_out_and_comes_back_in_order(tmp_path):
    runs = [hijacked(f"run-{n}", page(f"{n} " * 3000)) for n in range(30)]
    big = save(tmp_path / "big.jsonl", *runs[:20], "not a run", *runs[20:])
    files = [big, str(tmp_path / "missing"), save(tmp_path / "small.jsonl", clean())]
    shares = []
    outcomes = list(audit_files(files, SETTINGS, 2, shares.append))
    assert outcomes == list(audit_files(files, SETTINGS, 1))
    assert [outcome.line for outcome in outcomes] == [*range(1, 32), 0, 1]
    assert len(shares) > len(files)
    assert shares == sorted(shares)
    assert round(shares[-1], 6) == 1


def test_the_death_of_a_worker_costs_only_its_own_file(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_work", work_or_die)
    files = [save(tmp_path / f"{name}.jsonl", hijacked(name)) for name in ("a", "b", "fatal", "c", "d")]
    a, b, problem, c, d = audit_files(files, SETTINGS, 2)
    assert [each.id for each in (a, b, c, d)] == list("abcd")
    assert problem == Problem(files[2], 0, "the process that was reading this file died, so it was not judged")


def test_stopping_early_leaves_no_worker(tmp_path):
    outcomes = audit_files([save(tmp_path / f"{n}.jsonl", hijacked()) for n in range(40)], SETTINGS, 2)
    next(outcomes)
    started = multiprocessing.active_children()
    outcomes.close()
    assert started
    assert not any(worker.is_alive() for worker in started)


def test_a_fault_in_the_engine_costs_only_the_rest_of_that_run(tmp_path, monkeypatch):
    facts_of = engine.facts_of
    monkeypatch.setattr(
        engine, "facts_of", lambda event, *a, **k: 1 / 0 if "fatal" in repr(event) else facts_of(event, *a, **k)
    )
    path = save(tmp_path / "runs.jsonl", run("Read example.com/news", page("fatal"), page("")), hijacked())
    problem, partial, whole = audit_file(path, SETTINGS)
    assert (problem.line, partial.total_calls, whole.total_calls) == (1, 1, 2)
    assert "ZeroDivisionError" in problem.message
