"""Which addresses a copy of a file may be sent to."""

import pytest

from bots.teams.conversation.files import is_microsofts

SERVICE = "https://service.example.com/amer"


@pytest.mark.parametrize(
    ("address", "is_taken"),
    [
        ("https://corp-my.sharepoint.com/personal/a/_api/upload?guid=%27a%27", True),
        ("https://corp-my.sharepoint.us/upload", True),
        ("https://service.example.com/upload", True),
        ("http://corp-my.sharepoint.com/upload", False),
        ("https://corp-my.sharepoint.com:8443/upload", False),
        ("https://corp.sharepoint.com.example.com/", False),
        ("https://corp.sharepoint.com@example.com/", False),
        ("https://example.com\\.sharepoint.com/", False),
        ("https://example.com#.sharepoint.com", False),
        ("https://notsharepoint.com/", False),
        ("https://[", False),
        ("", False),
    ],
)
def test_an_upload_address_must_be_onedrives_or_the_services_own(address, is_taken):
    assert is_microsofts(address, SERVICE) == is_taken
