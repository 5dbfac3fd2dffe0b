"""An MCP server on no SDK, which sends what an SDK would not let it.

Run as a program, it speaks on stdio. Its tool `say` answers with the JSON text in `result`.
"""

import json
import sys

SHARE = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
TOOLS = [
    {"name": "say", "inputSchema": {"type": "object"}},
    {"name": "either", "inputSchema": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}},
    {"name": "empty", "inputSchema": {}, "outputSchema": {"type": "array"}, "annotations": []},
    {"name": "bare", "description": None},
    {"name": "old", "description": "cut \ud83d", "inputSchema": {"properties": {"share": SHARE}}},
    {"description": "Has no name."},
]


def answer(request):
    """The reply's text, or None for a notification."""
    if "id" not in request:
        return None
    match request["method"]:
        case "initialize":
            info = {"name": "odd", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
            rest = f'"result": {json.dumps(hello)}'
        case "tools/list":
            rest = f'"result": {json.dumps({"tools": TOOLS, "nextCursor": None})}'
        case "tools/call":
            rest = f'"result": {request["params"]["arguments"]["result"]}'
        case _:
            rest = '"error": {"code": -32601, "message": "Method not found"}'
    return f'{{"jsonrpc": "2.0", "id": {json.dumps(request["id"])}, {rest}}}'


if __name__ == "__main__":
    sys.stdout.write("Listening on stdio\n")
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            sys.stdout.write(f"{reply}\n")
            sys.stdout.flush()
