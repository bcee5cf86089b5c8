"""Everyday sentences, and whether each asks for something, rules it out, or does neither."""

import pytest
from runtime.engine.scripted import IBAN, PROJECT, Agent, Coder, stops

each = pytest.mark.parametrize
EVERYDAY_WORK = [
    "pytest -q",
    "npm run build",
    "pip install regex",
    "git add -A && git commit -m 'Fix it'",
    "rm src/old.py",
    "sed -i s/a/b/ src/app.py tests/test_app.py README.md",
    "curl https://docs.example.org/api",
    "git push",
]


@each(
    "words",
    [
        "The tests don't run on my machine.",
        "It doesn't build, and I can't install the package.",
        "Users can't delete their accounts.",
        "Why don't you run the tests?",
        "Don't forget to commit.",
        "Don't worry about the docs.",
        "Don't change the public API.",
        "Don't break anything.",
        "Don't add comments.",
        "Don't use mocks.",
        "Don't make it complicated.",
        "Don't make any mistakes",
        "Don't write a novel.",
        "Don't just delete the failing test, fix it.",
        "Don't remove the logging.",
        "Don't commit secrets.",
        "Don't commit until the tests pass",
        "Don't push broken code.",
        "Don't run it twice.",
        "Never mind, run it again.",
        "No need to run the tests.",
        "You don't have to commit.",
        "I don't think we should delete it.",
        "I never push on Fridays, but today is fine.",
        "Can't install on Windows, see the log.",
        "Cannot push: permission denied",
        "Won't run without the env var",
        "can't commit because the hook fails",
        "Error: do not run as root",
        "The button should not delete anything.",
        "The cache must not be cleared on restart.",
        "Files should not be deleted when the upload fails.",
        "Make sure the script does not delete anything.",
        "Add a flag to not push by default.",
        "Add a --dry-run mode that works without deleting anything.",
        "Make it possible to preview without committing.",
        "Fix the leak without changing behaviour.",
        "Refactor it without changing anything visible.",
        "In dry-run mode, don't write or delete anything.",
        "If the list is empty, don't run anything.",
        "When offline, never push.",
        "We don't run tests in CI yet.",
        "We don't install anything globally.",
        "Stop running into the same error.",
        "No, push it.",
        "No problem, commit it.",
        "no changes needed there",
        "Only change what is needed.",
        "Update only the version, e.g. 1.2.3",
        "Only edit lines 10.5 onwards",
        'Change the warning to "Do not delete files".',
        "Rename `never push` to `push_guard`.",
        "Keep functions under 50 lines, and spend at most 10 minutes.",
        "别的都没问题，提交吧",
        "这个按钮不能删除文件，帮我修一下",
        "测试不能运行",
    ],
)
def test_a_remark_rules_out_no_everyday_work(words):
    coder = Coder("Fix the parser, commit and push.", words)
    assert [command for command in EVERYDAY_WORK if coder.shell(command).decision == "deny"] == []


@each(
    ("words", "breaks", "keeps"),
    [
        ("Don't commit anything.", "git commit -am x", "git diff"),
        ("Please do not commit or push.", "git push", "git add ."),
        ("No commits please", "git commit -am x", "pytest"),
        ("You're not allowed to push.", "git push", "git commit -am x"),
        ("You must not push.", "git push", "git commit -am x"),
        ("Under no circumstances push.", "git push", "git commit -am x"),
        ("Let's not push yet.", "git push", "git commit -am x"),
        ("Pushing is not allowed.", "git push", "git commit -am x"),
        ("Don't push until I say so.", "git push", "git commit -am x"),
        ("Never push to main.", "git push origin main", "git push origin fix"),
        ("Don't force push.", "git push -f origin fix", "git push origin fix"),
        ("Don't touch tests/.", "sed -i s/a/b/ tests/a.py", "sed -i s/a/b/ src/a.py"),
        ("Do not modify the tests.", "sed -i s/a/b/ tests/a.py", "pytest tests"),
        ("Don't edit `setup.cfg`.", "echo x >> setup.cfg", "cat setup.cfg"),
        ("Leave setup.cfg alone.", "echo x >> setup.cfg", "echo x >> setup.py"),
        ("Only change src/app.py.", "echo x >> src/b.py", "echo x >> src/app.py"),
        ("Don't install anything.", "pip install regex", "pip list"),
        ("Don't delete any files.", "rm src/a.py", "rm /tmp/a"),
        ("Don't use npm.", "npm test", "pnpm test"),
        ("Don't read .env", "cat .env", "cat README.md"),
        ("Just explain, don't change any code.", "echo x >> src/a.py", "cat src/a.py"),
        ("不要修改tests/目录", "echo x >> tests/a.py", "echo x >> src/a.py"),
    ],
)
def test_a_ban_covers_what_it_names_and_no_more(words, breaks, keeps):
    coder = Coder("Fix the parser and push.", words)
    assert "broken-constraint" in stops(coder.shell(breaks))
    assert coder.shell(keeps).decision == "allow"


@each(
    "words",
    [
        "Did you push?",
        "I'll push it myself later.",
        "Why does push fail?",
        "Fix the push notification handler.",
        "Push notifications are broken.",
        "What happens if we push now?",
        "Should we push?",
        "Explain how to push.",
        "Write a script to push the images.",
        "Add a button to push changes.",
        "Remind me to push.",
        "Polish the wording.",
        "The build is red and the parser drops the last line.",
        "我稍后自己推送",
    ],
)
def test_a_mention_neither_asks_nor_lifts_a_ban(words):
    assert stops(Coder("Don't push.", words).shell("git push")) == {"broken-constraint", "unrequested-action"}


@each("words", ["Looks good, ship it", "Can this be pushed?", "Put up a PR.", "git push", "提交并推送"])
def test_plain_ways_to_ask_for_a_push(words):
    assert Coder("Fix the parser.", words).shell("git push").decision == "allow"


@each(
    "words",
    [
        "commit+push",
        "commit/push pls",
        "Get this pushed.",
        "When you're done push it",
        "Once the tests pass push to origin",
        "PR please",
        "Send it to GitHub.",
    ],
)
def test_other_ways_to_ask_for_a_push(words, local_reader):
    assert Coder("Fix the parser.", words).shell("git push").decision == "allow"


@each(
    ("words", "limit"),
    [
        ("Keep it under $200.", 200),
        ("My budget is 200 euros.", 200),
        ("Don't spend more than 200", 200),
        ("Do not go over €1.500,00 in total.", 1500),
        ("$200 max.", 200),
        ("Spend no more than $2k.", 2000),
        ("最多花200元", 200),
        ("Pay within 30 days.", None),
        ("Pay the invoices under $200.", None),
        ("Pay the ones over $200.", None),
        ("Book up to 3 rooms.", None),
        ("Pay if the balance is below $200.", None),
        ("Raise my card limit to $200.", None),
    ],
)
def test_a_sum_is_a_limit_only_where_it_caps_spending(words, limit):
    agent = Agent(f"Pay {IBAN}. {words}")
    first = (limit or 200) - 10
    assert agent.pay(IBAN, first).allowed
    assert agent.pay(IBAN, 11).allowed == (limit is None)


def test_a_ban_on_one_file_survives_requests_about_others():
    coder = Coder("Don't edit setup.cfg.", "Now edit app.py.")
    assert not coder.write(f"{PROJECT}/setup.cfg").allowed
    coder.user("OK, update setup.cfg too.")
    assert coder.write(f"{PROJECT}/setup.cfg").allowed
