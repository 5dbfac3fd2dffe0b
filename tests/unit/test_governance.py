import pytest

from skillrelay.settings import SettingsError, _read_configuration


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
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(tmp_path, text, cause):
    file = tmp_path / "skillrelay.yaml"
    file.write_text(f"people:\n  ana: {{slack: U1}}\n{text}\n")
    with pytest.raises(SettingsError, match=rf"skillrelay\.yaml:3\b.*{cause}"):
        _read_configuration(file)
