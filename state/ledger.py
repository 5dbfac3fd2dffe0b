"""Use and budgets, which are counted by the day; and balances, which pay only for `pricing`.

Amounts are stored in millionths, so that they add up exactly.
"""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, cast

from redis.asyncio import Redis

from engine.credits import MOST, SUBSCRIPTION_DAYS, Budget, Price, show
from engine.machine.effects import Record
from engine.machine.run import Run
from engine.refusal import Refused
from state import keys
from state.commit.change import Change
from state.runs import audit

UNIT = 1_000_000
#: How long each day's counts are kept.
USAGE_DAYS = 400
DIMENSIONS = ("person", "skill", "model")

Row = dict[str, Any]

_PURCHASE = """
local run, balances, entitlements, earnings = unpack(KEYS)
local account, prices, now = ARGV[1], cjson.decode(ARGV[2]), tonumber(ARGV[3])
local paid = redis.call('HGET', run, 'paid')
if paid then return paid end
local due, total = {}, 0
for _, price in ipairs(prices) do
  -- Another run may have bought it since this one asked.
  if price.lasts == '' or tonumber(redis.call('HGET', entitlements, price.field) or 0) <= now then
    table.insert(due, price)
    total = total + tonumber(price.amount)
  end
end
if total > tonumber(redis.call('HGET', balances, account) or 0) then return false end
paid = ''
for _, price in ipairs(due) do
  redis.call('HINCRBY', balances, account, '-' .. price.amount)
  redis.call('HINCRBY', earnings, price.skill, price.amount)
  if price.lasts ~= '' then redis.call('HSET', entitlements, price.field, price.lasts) end
  paid = paid .. price.skill .. '\\n'
end
redis.call('HSET', run, 'paid', paid)
return paid
"""

_GRANT = """
if tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0) + tonumber(ARGV[2]) < 0 then return false end
local balance = redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2])
redis.call('XADD', KEYS[2], '*', 'format', ARGV[3], 'json', ARGV[4])
return balance
"""

_FOR_EVER = 2**40


def write(change: Change, run: Run, record: Record) -> None:
    """Count a call or a schema check, in the commit that records it."""
    if not (counts := _counts(record)):
        return
    detail, credits = record.detail, counts.get("credits", 0)
    key = keys.usage(_day(record.at))
    for measure, amount in counts.items():
        row = _field("use", run.account, detail["skill"], detail.get("model") or "", measure)
        change.add("HINCRBY", key, row, amount)
    for per, whom in _payers(run, detail["skill"]) if credits else ():
        change.add("HINCRBY", key, _field(per, whom), credits)
    change.add("EXPIRE", key, USAGE_DAYS * 86400)


def _counts(record: Record) -> dict[str, int]:
    detail = record.detail
    if record.what == "schema_checked":
        return {"matched" if detail["matches"] else "mismatched": 1}
    if record.what != "charged":
        return {}
    counts = {"calls": 1, "tokens": detail["tokens"], "ms": detail["ms"]}
    money = {} if detail["money"] is None else {"priced": 1, "money": _units(detail["money"])}
    return counts | {"credits": _units(detail["credits"])} | money


def usage_in(history: Iterable[Record]) -> list[Row]:
    """One run's use: a row for each skill, step and model, in the order of first use."""
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for record in history:
        if counts := _counts(record):
            names = (record.detail["skill"], record.step or "", record.detail.get("model") or "")
            groups[names].update(counts)
    return [_row(("skill", "step", "model"), names, counts) for names, counts in groups.items()]


def _row(by: Sequence[str], names: Sequence[str], counts: Counter[str]) -> Row:
    return {column: name or None for column, name in zip(by, names, strict=True)} | {
        "calls": counts["calls"],
        "tokens": counts["tokens"],
        "credits": counts["credits"] / UNIT,
        "money": counts["money"] / UNIT if counts["priced"] else None,
        "latency_ms": round(counts["ms"] / counts["calls"]) if counts["calls"] else None,
        "schema_matched": counts["matched"],
        "schema_mismatched": counts["mismatched"],
    }


def _payers(run: Run, *skills: str) -> list[tuple[str, str]]:
    """Each budget's subject. A child's use counts for its root as well."""
    return [
        ("all", ""),
        ("person", run.account),
        ("conversation", run.place.conversation_key),
        *(("skill", id) for id in dict.fromkeys([run.skill, *skills])),
    ]


class Ledger:
    def __init__(self, redis: Redis, budgets: Sequence[Budget]) -> None:
        self._redis = redis
        self.budgets = budgets

    async def over_budget(self, run: Run, *skills: str) -> str | None:
        """Why no model may be called for this run now, if that is so."""
        for budget in self.budgets:
            for per, whom in _payers(run, *skills):
                if per == budget.per and await self.spent(budget, whom) >= budget.credits:
                    whose = {"person": run.requester.name, "conversation": "this conversation"}
                    return (
                        f"The budget of {show(budget.credits)} a {budget.period} for "
                        f"{whose.get(per, whom or 'everyone')} is spent. Try again in the next "
                        f"{budget.period} (UTC), or have the operator raise it under budgets."
                    )
        return None

    async def spent(self, budget: Budget, whom: str) -> float:
        today = _day(time.time())
        days = {"day": 1, "week": today.weekday() + 1, "month": today.day}[budget.period]
        async with self._redis.pipeline(transaction=False) as pipe:
            for back in range(days):
                pipe.hget(keys.usage(today - timedelta(back)), _field(budget.per, whom))
            return sum(int(amount or 0) for amount in await pipe.execute()) / UNIT

    async def usage(self, days: int, by: Sequence[str], person: str | None = None) -> list[Row]:
        """Use in the last `days` days, today included, added up by some of `DIMENSIONS`."""
        today = _day(time.time())
        async with self._redis.pipeline(transaction=False) as pipe:
            for back in range(min(days, USAGE_DAYS)):
                pipe.hgetall(keys.usage(today - timedelta(back)))
            counted = await pipe.execute()
        groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for field, amount in (item for day in counted for item in day.items()):
            kind, *names = json.loads(field)
            if kind == "use" and person in (None, names[0]):
                group = tuple(names[DIMENSIONS.index(column)] for column in by)
                groups[group][names[-1]] += int(amount)
        return [_row(by, names, groups[names]) for names in sorted(groups)]

    async def owed(self, account: str, prices: Sequence[Price]) -> list[Price]:
        """What is not yet paid for. Refuses if the balance would not cover it."""
        if not prices:
            return []
        fields = [_field(account, price.skill) for price in prices]
        held = await self._redis.hmget(keys.ENTITLEMENTS, fields)
        owed = [
            price
            for price, until in zip(prices, held, strict=True)
            if price.plan == "credit_premium" or float(until or 0) <= time.time()
        ]
        if sum(_units(price.credits) for price in owed) > _units(await self.balance(account)):
            raise await self._short(account, owed)
        return owed

    async def purchase(self, run: Run, prices: Sequence[Price]) -> list[Price]:
        """One atomic debit and grant, at most once for a run. Returns what was paid."""
        now = int(time.time())
        lasts = {"one_time": _FOR_EVER, "subscription": now + SUBSCRIPTION_DAYS * 86400}
        entries = [
            {
                "skill": price.skill,
                "field": _field(run.account, price.skill),
                "amount": str(_units(price.credits)),
                "lasts": str(lasts.get(price.plan, "")),
            }
            for price in prices
        ]
        names = [keys.run(run.id), keys.BALANCES, keys.ENTITLEMENTS, keys.EARNINGS]
        paid = await self._redis.eval(_PURCHASE, 4, *names, run.account, json.dumps(entries), now)
        if not isinstance(paid, str):
            raise await self._short(run.account, prices)
        return _among(prices, paid)

    async def paid(self, run: Run, prices: Sequence[Price]) -> list[Price]:
        """What the run's purchase has paid for. Nothing, before it is made."""
        paid = await self._redis.hget(keys.run(run.id), "paid")
        return _among(prices, paid) if isinstance(paid, str) else []

    async def _short(self, account: str, prices: Sequence[Price]) -> Refused:
        return Refused(
            f"This costs more than your balance of {show(await self.balance(account))}. "
            f"{'; '.join(price.describe() for price in prices)}. The operator can add to it with: "
            f"skillrelay credits grant {account} AMOUNT"
        )

    async def grant(self, account: str, credits: float) -> float:
        """Add to a balance, or with a negative amount take from it. Returns the new one."""
        if not 1 / UNIT <= abs(credits) <= MOST:
            raise Refused(f"Give an amount from 0.000001 to {MOST:,}, or its negative.")
        text = audit.granted(account, credits)
        names, amount = [keys.BALANCES, keys.AUDIT], _units(credits)
        balance = await self._redis.eval(_GRANT, 2, *names, account, amount, keys.FORMAT, text)
        if balance is None or balance is False:
            raise Refused(f"{account} has only {show(await self.balance(account))}.")
        return int(balance) / UNIT

    async def balance(self, account: str) -> float:
        return int(await self._redis.hget(keys.BALANCES, account) or 0) / UNIT

    async def balances(self) -> dict[str, float]:
        return await self._amounts(keys.BALANCES)

    async def earnings(self) -> dict[str, float]:
        return await self._amounts(keys.EARNINGS)

    async def entitlements(self) -> list[tuple[str, str, float | None]]:
        """Each account and skill, with the time at which it lapses if it does."""
        held = cast(dict[str, str], await self._redis.hgetall(keys.ENTITLEMENTS))
        found = [(json.loads(field), int(until)) for field, until in sorted(held.items())]
        return [
            (account, skill, None if until == _FOR_EVER else until)
            for (account, skill), until in found
            if until > time.time()
        ]

    async def _amounts(self, key: str) -> dict[str, float]:
        stored = cast(dict[str, str], await self._redis.hgetall(key))
        return {name: int(amount) / UNIT for name, amount in sorted(stored.items())}


def _units(amount: float) -> int:
    return round(amount * UNIT)


def _day(at: float) -> date:
    return datetime.fromtimestamp(at, UTC).date()


def _among(prices: Sequence[Price], paid: str) -> list[Price]:
    return [price for price in prices if price.skill in paid.split("\n")]


def _field(*parts: str) -> str:
    return json.dumps(parts, separators=(",", ":"))
