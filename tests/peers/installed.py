"""Where `make test-peers` puts the peers."""

from pathlib import Path

PEERS = Path(__file__).parents[2] / ".peers"
NODE = PEERS / "node"


def node_peer(command, folder="node"):
    return _present(PEERS / folder / "node_modules/.bin" / command)


def node_file(path):
    return _present(NODE / "node_modules" / path)


def python_peer(name, command):
    return _present(PEERS / name / "bin" / command)


def _present(path):
    assert path.exists(), f"{path} is missing. Run make test-peers."
    return str(path)
