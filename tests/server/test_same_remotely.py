"""The scenarios of the local guard, word for word, through a real server."""

from importlib import import_module

import pytest
from integrations.adapters.conftest import no_tracing, stage  # noqa: F401
from integrations.adapters.stage import DRIVERS
from memory.conftest import days, wait  # noqa: F401
from memory.test_incidents import spread  # noqa: F401
from memory.test_screen import tomorrow  # noqa: F401
from memory.test_wrapped_in_step import Graph
from runtime.approvals.test_answers import guard_with  # noqa: F401
from server.through_server import through
from serving import serving

MODULES = [
    "runtime.engine.test_api",
    "runtime.engine.test_rules",
    "runtime.engine.test_standing",
    "runtime.approvals.test_answers",
    "runtime.approvals.test_history",
    "memory.test_gates",
    "memory.test_incidents",
    "memory.test_read_back",
    "memory.test_screen",
    "memory.test_search",
    "memory.test_wrapped_in_step",
    "memory.test_wrapped_stores",
    "integrations.adapters.test_scenarios",
]
LEFT_OUT = {
    # They close the store, and would wait for it. test_client.py has the server's outages.
    "test_a_read_goes_on_when_the_store_is_gone",
    "test_with_the_store_gone_nothing_is_sent",
    # A server's client does no other tenant's chores.
    "test_an_erasure_is_unfinished_until_any_use_carries_it_out",
    "test_tidy_does_all_that_one_use_would_not",
    "test_one_tenants_own_store_does_not_answer_for_anothers",
    # It holds a transaction open on its own thread.
    "test_withheld_notes_crowd_out_no_good_one",
    # Nothing in these would cross the wire, or they only take long.
    "test_scanning_skips_only_what_holds_no_term",
    "test_misuse_is_named",
    "test_an_unknown_profile_is_refused",
    "test_resuming_in_a_new_process",
    "test_a_local_functions_description_is_not_untrusted_input",
    "test_the_commands_that_only_look_or_tighten",
    "test_the_others_need_a_person",
    "test_a_person_revokes_and_restores",
    "test_the_list_says_how_an_offered_note_gets_shared",
    "test_the_examples_run",
    "test_the_langgraph_team_example",
    "test_qdrant",
    "test_a_failed_deletion_stops_no_read_and_is_tried_again",
    "test_a_servers_client_gets_no_chore_that_it_may_not_read",
    "test_a_ten_megabyte_result_is_taken_in_whole",
}
globals().update(
    (f"test_{module.rpartition('.test_')[2]}_{name[5:]}", test)
    for module in MODULES
    for name, test in vars(import_module(module)).items()
    if name.startswith("test_") and name not in LEFT_OUT
)


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server") / "tokens.db") as running:
        running.service.jobs.stop()
        own = running.service.guard._backend
        yield through(running)
        running.service.guard._backend = own


@pytest.fixture(autouse=True)
def over_http(backend, monkeypatch):
    monkeypatch.setattr("longshadow.guard.Local", backend)
    monkeypatch.setattr("longshadow.store.server.tokens.is_valid", backend.has_valid_token)
    before = backend.requests
    yield
    assert backend.requests > before, "this test used no server"


@pytest.fixture
def location(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def inner():
    class Patchable(pytest.importorskip("langgraph.store.memory").InMemoryStore):
        pass

    return Patchable()


@pytest.fixture
def yours(inner):
    return Graph(inner)


@pytest.fixture
def driver(stage):  # noqa: F811
    module, name, package = DRIVERS["langchain"]
    pytest.importorskip(package)
    return getattr(import_module(f"integrations.adapters.{module}"), name)(stage)
