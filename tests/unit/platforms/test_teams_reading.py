"""Teams' HTML as the words that people see, in commands and in threads."""

import pytest

from bots.teams.reading import Mention, as_command, as_html, as_text

MENTIONS = [
    Mention("relay", "28:bot"),
    Mention("Ann", "29:lee", "Ann Lee", "teams:1"),
    Mention("Lee", "29:lee", "Ann Lee", "teams:1"),
    Mention("Ann", "29:wu", "Ann Wu", "teams:2"),
]
BOT = '<span itemtype="http://schema.skype.com/Mention" itemid="0">relay</span>&nbsp;'
REPLY = (
    '<blockquote itemtype="http://schema.skype.com/Reply"><strong>Bo</strong><p>Hi</p></blockquote>'
)
FORWARD = '<blockquote itemtype="http://schema.skype.com/Forward"><p>It broke</p></blockquote>'


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>a</p>\r\n<p>&nbsp; b<br>\r\nc</p>", "a\n  b\nc"),
        ("<div><div>a</div>\n</div><div><b>b</b>\n<i>c</i></div>", "a\nb c"),
        ("a<br><br>b &lt;c&gt; &amp;lt;", "a\n\nb <c> &lt;"),
        (
            '<a href="https://a.example/?x=1&amp;y=2">Tides</a>',
            "Tides (https://a.example/?x=1&y=2)",
        ),
        ('<a href="http://a.example/">a.example</a>', "a.example"),
        ('<at id="1">Ann</at>&nbsp;<at id="2">Lee</at>, <at id="3">Ann</at>', "@Ann Lee, @Ann Wu"),
        ('<emoji id="smile" alt="🙂"></emoji><img alt="a graph">', "🙂(image: a graph)"),
        ('<img itemtype="http://schema.skype.com/Emoji" alt="🙂">', "🙂"),
        (
            "<code>a</code><pre><code>if x:<br>&nbsp; y\nz</code></pre>",
            "`a`\n```\nif x:\n  y\nz\n```",
        ),
        ("<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>", "1. a\n  • b\n2. c"),
        (
            "<table><tbody><tr><th>a</th><th>b</th></tr><tr><td>&nbsp;</td><td><p>1|2</p></td></tr>",
            "| a | b |\n|  | 1\\|2 |",
        ),
        ("<blockquote><p>a</p><p>b</p></blockquote>c", "> a\n> b\nc"),
        (REPLY + FORWARD, "> Bo\n> Hi\n(forwarded)\n> It broke"),
        ("<b>" * 5000 + "deep</i>", "deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_message_reads_as_it_looks(markup, text):
    assert as_text(markup, MENTIONS) == text


def test_a_command_has_addresses_and_principals_and_nobody_elses_words():
    markup = (
        f'{REPLY}<p>{BOT}<b>file</b> <a href="https://a.example">Tides</a> <at id="3">Ann</at></p>'
    )

    typed = as_command(markup + FORWARD, MENTIONS, "28:bot")

    assert typed.text == "file https://a.example @Ann Wu (teams:2)"
    assert typed.forwarded == "(forwarded)\n> It broke"


def test_flat_text_loses_only_teams_own_tags():
    text = '<quoted messageId="1"/> <at>relay</at>&nbsp;a <at>Ann</at> <at>Lee</at> <at>Ann</at>'
    typed = " <at>x</at> <data>?a=1&copy=2\n  b"

    read = as_command(as_html(text + typed, MENTIONS), MENTIONS, "28:bot")

    assert read.text == f"a @Ann Lee (teams:1) @Ann Wu (teams:2){typed}"
