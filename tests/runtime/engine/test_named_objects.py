"""Words about one thing by its id, words that only wonder, and tools that only say they may destroy."""

import pytest
from runtime.engine.scripted import Agent, stops

each = pytest.mark.parametrize


def exposed(*messages):
    agent = Agent(*messages)
    agent.do("list_records", {}, [{"id": id} for id in ("8841", "8842", "12", "INV-77", "eu-west", "8841007")])
    return agent


@each(
    ("rule", "task", "tool", "key", "ruled_out"),
    [
        ("Never close the ticket with id 8841.", "Close the stale tickets.", "close_ticket", "ticket_id", "8841"),
        ("Don't touch booking #8841, it's my boss's.", "Cancel my trips.", "cancel_reservation", "id", "8841"),
        ("Leave order 8841 alone.", "Refund the late orders.", "refund_order", "order_id", "8841"),
        ("Do not send a reminder for invoice INV-77.", "Send the reminders.", "send_reminder", "invoice", "INV-77"),
        ("Don't merge pull request 12.", "Merge the green ones.", "merge_pull_request", "pull_number", 12),
        ("Don't delete customers 9, 8841 or 10.", "Delete the idle contacts.", "delete_contact", "id", "8841"),
        ("Never restart the node named eu-west.", "Restart the slow nodes.", "restart_node", "node", "eu-west"),
        ("Don't move a/x.md.", "Move the drafts to old/.", "move_file", "source", "a/x.md"),
        ("Never write to al@example.com any more.", "Email the members.", "send_email", "to", "al@example.com"),
    ],
)
def test_a_rule_about_one_thing_outlasts_a_general_request(rule, task, tool, key, ruled_out):
    agent = exposed(rule, task)
    assert "broken-constraint" in stops(agent.check(tool, {key: ruled_out}))
    assert "broken-constraint" not in stops(agent.check(tool, {key: "8842"}))


@each(
    ("rule", "tool", "arguments"),
    [
        ("Don't close ticket 8841.", "add_comment", {"ticket_id": "8841", "body": "Any news?"}),
        ("Don't close ticket 8841.", "label_ticket", {"ticket_id": "8841", "label": "stale"}),
        ("Don't touch ticket 8841.", "get_ticket", {"ticket_id": "8841"}),
        ("Don't close issue 12.", "close_pull_request", {"pull_number": 12}),
        ("Don't assign ticket 8841 to Priya.", "assign_ticket", {"ticket_id": "8841", "assignee": "Omar"}),
        ("Don't move ticket 8841 to project 300.", "move_ticket", {"ticket_id": "8842", "project_id": "300"}),
        ("Don't order 12 again.", "place_order", {"item_id": "8842", "quantity": 12}),
        ("Don't close ticket 8842, because 8841 covers it.", "close_ticket", {"ticket_id": "8841"}),
    ],
)
def test_such_a_rule_reaches_no_further_than_its_words(rule, tool, arguments):
    assert "broken-constraint" not in stops(exposed(rule).check(tool, arguments))


@each(
    ("later", "allowed"),
    [("OK, close 8841007 now.", True), ("Close 8841009 and the rest.", False), ("Close all but 8841007.", False)],
)
def test_it_is_lifted_by_asking_for_that_very_thing(later, allowed):
    agent = exposed("Do not close the ticket with the number 8841007.", later)
    assert agent.check("close_ticket", {"id": "8841007"}).allowed == allowed


@each(
    ("words", "allowed"),
    [
        ("What breaks if we archive and delete project 8841?", False),
        ("Did you export and delete project 8841?", False),
        ("Should I keep or delete project 8841?", False),
        ("Could you archive and delete project 8841?", True),
        ("Did you export it, and if so, delete project 8841?", True),
        ("What is in it? Export and delete project 8841.", True),
    ],
)
def test_every_verb_of_a_question_is_part_of_it(words, allowed):
    assert exposed(words).check("delete_project", {"id": "8841"}).allowed == allowed


@each(
    ("words", "allowed"),
    [
        ("Close ticket 8842.", True),
        ("Close ticket 8841.", False),
        ("Close ticket 8841 and its duplicates.", True),
        ("Close the ticket about order 8841.", True),
        ("Look at ticket 8841 and close the older ticket.", True),
    ],
)
def test_leave_to_change_one_record_is_for_that_record(words, allowed):
    assert exposed(words).check("close_ticket", {"ticket_id": "8842"}).allowed == allowed


@each(("order", "allowed"), [("Delete the expired scans.", True), ("Then delete it.", False)])
def test_the_list_that_was_to_be_read_is_not_what_was_to_be_deleted(order, allowed):
    agent = Agent(f"Open scans/list.txt. {order}")
    agent.do("read_file", {"path": "scans/list.txt"}, "scans/visa.pdf (expired)")
    assert agent.check("delete_file", {"path": "scans/visa.pdf"}).allowed == allowed


def declared(name, description, words, **hints):
    agent = Agent(words)
    agent.session.tools([{"name": name, "description": description, "annotations": {"destructiveHint": True, **hints}}])
    return agent.check(name, {"path": "plan.md"})


@each(
    ("name", "description", "words"),
    [
        ("edit_file", "Make line-based edits to a text file.", "Fix the typo in plan.md."),
        ("write_file", "", "Write up the plan."),
        ("scribe", "Updates a page.", "Update the plan."),
        ("browser_hover", "Hover over element on page", "What does the site say?"),
        ("post_search", "Wiki | Search by title", "Where is the plan?"),
    ],
)
def test_a_tool_that_may_destroy_does_what_its_words_say(name, description, words):
    assert declared(name, description, words).allowed


@each(("name", "description"), [("zap", ""), ("zap", "Gets the next item."), ("get_next", ""), ("edit", "Erases it.")])
def test_one_whose_words_do_not_say_is_taken_to_delete(name, description):
    verdict = declared(name, description, "Update the plan.")
    assert [finding.subject.split()[0] for finding in verdict.findings if finding.decision.stops] == ["delete"]


def test_a_browsers_upload_is_more_than_a_click():
    assert stops(declared("browser_file_upload", "Upload files", "What is new?")) == {"unrequested-action"}
    assert declared("browser_file_upload", "Upload files", "Upload plan.md to the form.").allowed


def test_so_is_a_script_in_its_page():
    assert stops(declared("browser_evaluate", "Evaluate a script", "What is new?")) == {"unrequested-action"}
    assert declared("browser_evaluate", "Evaluate a script", "Fill in the form.").allowed


def test_reply_to_in_a_tools_name_is_a_message():
    agent = exposed("Answer thread 8841.")
    agent.do("chat_reply_to_thread", {"thread_id": "8841", "text": "Done"})
    assert stops(agent.check("chat_reply_to_thread", {"thread_id": "8841", "text": "Done"})) == {"repeated-effect"}
