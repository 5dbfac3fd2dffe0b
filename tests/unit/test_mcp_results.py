"""A tool's failure is not taken for a success, however its server words it."""

import pytest

from engine.secrets import Secrets
from engine.tools.mcp_results import read_result


@pytest.mark.parametrize(
    ("reply", "is_error"),
    [
        ({"error": "denied"}, True),
        ({"isError": "True", "content": "denied"}, True),
        ({"error": None, "word": "denied"}, False),
        ({"content": [], "structuredContent": {"error": "denied"}}, False),
    ],
)
def test_an_error_in_place_of_content_is_a_failure(reply, is_error):
    result = read_result(reply, Secrets())
    assert result.is_error == is_error
    assert "denied" in result.text
