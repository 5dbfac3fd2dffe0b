import json


async def entries(cli, what):
    """Stop the replicas first, or their log mixes with the command's output."""
    done = await cli("audit", "--json", "--what", what)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)
