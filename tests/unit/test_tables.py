import csv
import io

import pytest

from bots.views.markdown import Span, parse, plain
from engine.templates import TemplateError, render

CELLS = [
    *("a|b", "a\\|b\\", "one\n\ntwo", "**x** _y_ `z` ~~w~~ snake_case", "[a](https://b.example)"),
    *("![a](b)", "<b> <@U1> <mailto:a@b.example>", "&amp; &#10; a&b", "# h", "---", "|", ""),
]


def test_a_cell_stays_text_in_a_table_among_other_words():
    rows = [{"a|*b*": cell, "n": 1} for cell in CELLS]
    before, table, after = parse(render("See {{ rows | table }} now", {"rows": rows}))
    assert (plain(before.spans), plain(after.spans)) == ("See", "now")
    assert [plain(row[0]) for row in (table.head, *table.rows)] == ["a|*b*", *CELLS]
    spans = [span for row in table.rows for span in row[0]]
    assert all(span in (Span(span.text), Span(span.text, url=span.text)) for span in spans)


def test_a_cell_is_no_formula_in_csv():
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t1", "\r=1", "  =1", "\uff1d1"]
    others = ['a,"b"\r\nc', "-1.5", -2, "a=b"]
    text = render("{{ rows | csv }}", {"rows": [{"=h": cell} for cell in formulas + others]})
    read = [cell for (cell,) in csv.reader(io.StringIO(text, newline=""))]
    assert read == ["'=h", *(f"'{cell}" for cell in formulas), *map(str, others)]


@pytest.mark.parametrize(
    ("rows", "filter", "text"),
    [
        ([{"a": 1}, None, {"b": [True]}], "csv", "a,b\r\n1,\r\n,\r\n,[true]\r\n"),
        ([{"a": 1, "b": 2}], 'csv: columns: "b, a"', "b,a\r\n2,1\r\n"),
        ("[{'a': None, 'b': b'\\xff'}]", "csv", "a,b\r\n,ff\r\n"),
        ('[{"a": null, "b": 1.0}]', "csv", "a,b\r\n,1\r\n"),
        ([], "csv", ""),
        ([], "table", "No rows."),
        ([7, 8], "table: limit: 1", "\n| value |\n|---|\n| 7 |\n\nThe first 1 of 2 rows.\n\n"),
    ],
)
def test_rows_of_any_shape(rows, filter, text):
    assert render(f"{{{{ rows | {filter} }}}}", {"rows": rows}) == text


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("Database error: locked", "Database error: locked"),
        ("[{'a': 1}, " * 50 + "…[truncated 9 chars]", "truncated 9 chars"),
        ("[{1, 2}]", "a list of objects"),
        ("[" * 1000, "a list of objects|nested too deeply"),
        ([{"b": 1}], 'no row has "a". They have b'),
    ],
)
def test_what_is_no_table_is_named(rows, words):
    with pytest.raises(TemplateError, match=words):
        render('{{ rows | table: columns: "a" }}', {"rows": rows})


def test_3000_rows_of_20_columns_fit_one_rendering():
    rows = [{f"c{column}": f"cell {n}" for column in range(20)} for n in range(3000)]
    assert render("{{ rows | table }}{{ rows | csv }}", {"rows": rows}).count("cell 2999") == 40
