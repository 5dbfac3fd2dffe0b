"""docs/recipes/sql.md, against the server that it names."""

import csv
import io
import sqlite3
from contextlib import closing

from tests.harness import recipes as harness
from tests.harness.chats.slack import SlackChat
from tests.peers.installed import python_peer

recipes = harness.recipes
NOTES = ["=1+1", "a|b\nc", '<!channel> *it\'s* "so"', "Tromsø", None]


async def test_reads_go_through_and_changes_need_a_dba(recipes, deployment, ana, slack, tmp_path):
    def sql(query):
        with closing(sqlite3.connect(path)) as database:
            return database.execute(query).fetchall()

    async def ask(query):
        return await ana.start(f'sql query="{query}"')

    rows = [(n, NOTES[n % 5], -n - 0.5) for n in range(3000)]
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE orders (id INTEGER, note TEXT, total REAL)")
        database.executemany("INSERT INTO orders VALUES (?, ?, ?)", rows)
    server = python_peer("sqlite", "mcp-server-sqlite")
    places = {"/opt/sqlite-mcp/bin/mcp-server-sqlite": server, "/srv/shop.db": str(path)}
    recipes.follow_page("sql", **places)
    dba = SlackChat(slack.person("U0DBA", email="dba@example.com"))
    slack.rate_limits = False
    await deployment.serve()

    thread = await ask("SELECT * FROM orders")
    await thread.shows("SQL · Completed")
    table, file, _ = thread.messages
    assert "The first 10 of 3,000 rows." in table.words and not table.pings
    assert all(note in table.words for note in NOTES[:4])
    assert "table" in [block["type"] for block in table.blocks]
    read = list(csv.reader(io.StringIO(file.files[0].content.decode("utf-8-sig"), newline="")))
    assert read == [
        ["id", "note", "total"],
        *([str(n), (note or "").replace("=", "'="), str(total)] for n, note, total in rows),
    ]

    before = path.read_bytes()
    for query, words in [
        ("SELECT * FROM orders WHERE id < 0", "No rows."),
        ("SELECT * FROM nowhere", "no such table"),
        ("SELECT 1; DELETE FROM orders", "one statement at a time"),
        ("SELECT load_extension('none')", "not authorized"),
    ]:
        await (await ask(query)).shows(words)
    thread = await ask("WITH old AS (SELECT 5) DELETE FROM orders WHERE id IN old")
    await dba.person.press(await thread.question("db_write_query"), "Reject")
    await thread.ends("rejected")
    thread = await ask("DELETE FROM orders WHERE id < 7")
    card = await thread.question("DELETE FROM orders")
    await ana.reply_to(ana.person.press(card, "Approve"))
    assert path.read_bytes() == before
    await dba.person.press(card, "Approve")
    await thread.shows("affected_rows\n7")
    assert sql("SELECT count(*) FROM orders") == [(2993,)]
