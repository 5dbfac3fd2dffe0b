"""What the stored runs' skills are made of."""

A_CENTURY = "36500d"
ASK = {"id": "ask", "type": "confirmation", "message": "Sure?"}


def put(kind, id="put", tool="put", **keys):
    return {"id": id, "type": "tool", "tool": tool, "params": {"kind": kind}, **keys}
