import pytest

from skillrelay.settings import SettingsError, load_settings

BOSS = (
    "lookups: {boss: {tool: hr, params: {a: ['{{ run.requester.email }}']}, "
    "value: '{{ result.a }}'}}"
)


def condition(source):
    return f'policies: [{{tools: [put], if: "{source}", approval: none}}]'


def token(owner):
    return f"api_tokens: {{ci: {{token: {'x' * 16}, tools: [put], owner: '{owner}'}}}}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("admins: [anna]", "not in people or groups"),
        ("groups: {sre: [anyone]}", "cannot be used here"),
        ("policies: [{run_by: sre}]", "not in people or groups"),
        ("policies: [{approval: {to: board}}]", "no destination"),
        ("policies: [{tools: [put]}]", "does nothing"),
        ("destinations: {dm: {slack: C1}}", "direct messages"),
        ("destinations: {board: {}}", "either slack or teams"),
        (condition("params.a > 1 and params.b"), "Write && for and"),
        (condition("params.a = 'x or y'"), "Compare with ==.$"),
        (condition("params.a == “x”"), "straight quotes"),
        (condition("{{ params.a > 1 }}"), "no template"),
        (condition("params.a => 1"), "Compare with <=, >= or !=.$"),
        (condition("amount > 1"), "params.amount < 100"),
        (condition("params.a.matches('*.md')"), "no pattern"),
        ("policies: [{tools: [put], if: true, deny: No}]", 'remove "if"'),
        (f"policies: [{{run_by: boss}}]\n{BOSS}", "only in approvers"),
        (f"policies: [{{memory: [a], remember: boss}}]\n{BOSS}", "only in approvers"),
        (f"admins: [boss]\n{BOSS}", "only in approvers"),
        (f"groups: {{sre: [boss]}}\n{BOSS}", "only in approvers"),
        (f"{token('boss')}\n{BOSS}", "only in approvers"),
        (f"{token('sre')}\ngroups: {{sre: [ana]}}", "is a group"),
        (token("slack:S1"), "is a group"),
        (token("anyone"), "cannot be used here"),
        (BOSS.replace("boss", "ana"), "both a lookup and a person"),
        (BOSS.replace("boss", "requester"), "cannot name a lookup"),
        (BOSS.replace("result.a", "reslt.a"), 'cannot read "reslt.a"'),
        (BOSS.replace("result.a", "result.a | nope"), "nope"),
        (BOSS.replace(".email", ".mail"), 'Did you mean "run.requester.email"'),
        (BOSS.replace("run.requester.email", "result"), 'cannot read "result"'),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "skillrelay.yaml"
    file.write_text(f"people:\n  ana: {{slack: U1}}\n{text}\n")
    with pytest.raises(SettingsError, match=rf"skillrelay\.yaml:3\b.*{cause}"):
        load_settings(file)
