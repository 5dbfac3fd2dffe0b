"""What Redis holds, as text to search."""

from state import keys
from state.runs import audit, history


async def everything_in(redis):
    """Every key with its content, as one text. What is packed is unpacked."""

    async def stream(key):
        if key == keys.AUDIT:
            return [entry async for entry in audit.entries(redis)]
        entries, reader = await redis.xrange(key), history.Reader()
        is_history = key.startswith(keys.history(""))
        return [reader.lines(fields) for _, fields in entries] if is_history else entries

    readers = {
        "string": redis.get,
        "hash": redis.hgetall,
        "set": redis.smembers,
        "list": lambda key: redis.lrange(key, 0, -1),
        "zset": lambda key: redis.zrange(key, 0, -1),
        "stream": stream,
        "none": redis.exists,
    }
    kinds = {key: await redis.type(key) for key in await redis.keys()}
    return repr([(key, await readers[kind](key)) for key, kind in kinds.items()])
