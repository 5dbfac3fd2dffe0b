"""The Lua that keeps runs, the outbox and claims in step. Each script is one round trip.

A reply can be lost, so each is harmless to repeat. Lua does not roll back, so it checks first and
then only writes. Times come from Redis, so that replicas' clocks need not agree. The run's JSON
stays opaque. A job is {run, name, due set}.
"""

from state import keys
from state.commit.jobs import ALONE, EDIT, FORGIVEN, PARKED, POST, TIMER, VIEW_JOBS

#: Kept with the cards: when a worker first got the post at the head of the queue.
BEGUN = "begun"
#: With a run's id, a hash that expires. The jobs that edit find it among the cards.
VOUCHERS = keys.memo("vouchers:")

_PRELUDE = f"""
local FORMAT, BEGUN, POST, EDIT = {keys.FORMAT}, '{BEGUN}', '{POST}', '{EDIT}'
local IS_VIEW = {{{", ".join(f"{name} = true" for name in VIEW_JOBS)}}}
local RUN, CLAIM, CARDS = '{keys.run("")}', '{keys.claim("")}', '{keys.cards("")}'
local POSTS, EDITS = '{keys.posts("")}', '{keys.edits("")}'
local VOUCHERS = '{VOUCHERS}'
local ATTEMPTS, NOTHING, TIMER = '{keys.attempts("")}', '{keys.NOTHING}', '{TIMER}'
local ALONE, PARKED, FORGIVEN = {ALONE}, {PARKED}, {FORGIVEN}
"""
_PRELUDE += """
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local function member(job) return job[1] .. ':' .. job[2] end

local function hold(job, seconds)
  redis.call('PEXPIRE', CLAIM .. member(job), math.floor(seconds * 1000))
  redis.call('ZADD', job[3], 'XX', now + seconds, member(job))
end

-- The fields of `Found`.
local function open(job, wakes, lease, deaths)
  hold(job, lease)
  local run, name, views, cards = job[1], job[2], {}, {}
  local stored = redis.call('HMGET', RUN .. run, 'format', 'version', 'json', 'work:' .. name)
  if IS_VIEW[name] and stored[1] and tonumber(stored[1]) <= FORMAT then
    cards = redis.call('HGETALL', CARDS .. run)
    if name == EDIT then views = redis.call('HVALS', EDITS .. run) end
    if name == POST then
      views = redis.call('LRANGE', POSTS .. run, 0, 0)
      if views[1] then redis.call('HSETNX', CARDS .. run, BEGUN, time[1]) end
    else
      for _, word in ipairs(redis.call('HGETALL', VOUCHERS .. run)) do table.insert(cards, word) end
    end
  end
  return {tonumber(wakes or 0), stored[1], stored[2], stored[3], stored[4], views, cards, deaths}
end

local function attempt(job, token, deaths)
  redis.call('SADD', ATTEMPTS .. member(job), token)
  if deaths < PARKED then redis.call('EXPIRE', ATTEMPTS .. member(job), FORGIVEN) end
end

-- False if the job is done, or another worker has it. Nil if more workers than `most` died on it.
local function take(job, token, lease, most)
  local claim = redis.call('HMGET', CLAIM .. member(job), 'token', 'wakes')
  if claim[1] and claim[1] ~= token then return false end
  if not redis.call('ZSCORE', job[3], member(job)) then return false end
  local deaths = redis.call('SCARD', ATTEMPTS .. member(job))
  if deaths > 0 then deaths = deaths - redis.call('SISMEMBER', ATTEMPTS .. member(job), token) end
  if deaths > most then return nil end
  attempt(job, token, deaths)
  -- A tick needs no claim: it is harmless to repeat, and its commit sets the job's next time.
  if job[2] == TIMER then return {0, false, false, false, false, {}, {}, deaths} end
  redis.call('HSET', CLAIM .. member(job), 'token', token)
  return open(job, claim[2], lease, deaths)
end
"""

#: Takes changes. Returns, for each, 0 at a conflict, or else a list: what the finished job has
#: next, then for each wake what was found if the job was taken, 1 if it needs a worker, and else 0.
COMMIT = (
    _PRELUDE
    + """
local function wake(change, job, delay, unless_missing, wanted_here)
  if unless_missing ~= '' and redis.call('EXISTS', unless_missing) == 0 then return 0 end
  local holder = redis.call('HGET', CLAIM .. member(job), 'token')
  if holder and holder ~= change.token then
    -- The worker that holds it will look again.
    redis.call('HINCRBY', CLAIM .. member(job), 'wakes', 1)
    redis.call('ZADD', job[3], 'NX', now + delay, member(job))
    return 0
  end
  redis.call('ZADD', job[3], 'LT', now + delay, member(job))
  return wanted_here and take(job, change.token, change.lease, 0) or 1
end

local function finish(change, job, token, wakes)
  local claim = redis.call('HMGET', CLAIM .. member(job), 'token', 'wakes')
  if claim[1] ~= token then return 0 end
  if tonumber(claim[2] or 0) ~= wakes then
    redis.call('DEL', ATTEMPTS .. member(job))
    attempt(job, token, 0)
    return open(job, claim[2], change.lease, 0)
  end
  redis.call('DEL', CLAIM .. member(job), ATTEMPTS .. member(job))
  redis.call('ZREM', job[3], member(job))
  return 0
end

local function run_all(commands)
  for _, command in ipairs(commands) do redis.call(unpack(command)) end
end

local function commit(change)
  local stored = change.run and redis.call('HMGET', RUN .. change.run, 'version', 'token')
  if not (stored and stored[2] == change.token) then
    if stored then
      if (stored[1] or '0') ~= change.version then return 0 end
      if change.needs and redis.call('EXISTS', change.needs) == 0 then return 0 end
      for _, each in ipairs(change.bounds or {}) do
        if tonumber(redis.call(unpack(each[1])) or 0) > each[2] then return 0 end
      end
      for _, each in ipairs(change.expected or {}) do
        if (redis.call(unpack(each[1])) or '') ~= each[2] then return 0 end
      end
      redis.call('HSET', RUN .. change.run, 'version', change.version + 1, 'token', change.token)
    end
    run_all(change.commands)
    for _, each in ipairs(change.guarded) do
      if redis.call(unpack(each[1])) == each[2] then run_all(each[3]) end
    end
  end
  local reply = {0}
  for _, each in ipairs(change.wakes) do table.insert(reply, wake(change, unpack(each))) end
  if change.finishes then reply[1] = finish(change, unpack(change.finishes)) end
  return reply
end

local changes, replies = cjson.decode(ARGV[1]), {}
for _, change in ipairs(changes) do
  -- A full Redis refuses only a script whose first write could take memory.
  if change.even_if_full then redis.call('DEL', NOTHING) end
end
for n, change in ipairs(changes) do replies[n] = commit(change) end
return replies
"""
)

#: Takes the jobs, a token, the lease, the most deaths that a job may have, and the seconds until
#: one with more is due again. Returns, for each job, what was found or 0.
TAKE = (
    _PRELUDE
    + """
local reply, most = {}, tonumber(ARGV[4])
for n, job in ipairs(cjson.decode(ARGV[1])) do
  local found = take(job, ARGV[2], ARGV[3], most)
  local deaths = found and found[#found] or 0
  if deaths > 0 then most = deaths < ALONE and ALONE - 1 or 0 end
  if found == nil and job[2] ~= TIMER then
    redis.call('ZADD', job[3], 'XX', now + ARGV[5], member(job))
  end
  reply[n] = found or 0
end
return reply
"""
)

#: Takes a job, a token, seconds, whether the attempt ends here, and the wakes that it has seen.
#: Returns whether that token still has the claim.
HOLD = (
    _PRELUDE
    + """
local job, token, ends = cjson.decode(ARGV[1]), ARGV[2], ARGV[4] == '1'
local claim, attempts = CLAIM .. member(job), ATTEMPTS .. member(job)
local holder = redis.call('HGET', claim, 'token')
-- A claim that lapsed while Redis was away is renewed. Not one on views: its wakes are gone.
if not (holder or ends or IS_VIEW[job[2]]) and redis.call('SISMEMBER', attempts, token) == 1 then
  redis.call('HSET', claim, 'token', token)
  holder = token
end
-- Whoever asks is alive.
if ends or holder ~= token then redis.call('SREM', attempts, token) end
-- A timer has no claim, and can only be put off.
if job[2] == TIMER and tonumber(ARGV[3]) > 0 then hold(job, ARGV[3]) end
if holder ~= token then return 0 end
if ends and IS_VIEW[job[2]] and job[2] ~= POST then
  -- Edits wait without a claim, since a newer one may not have to wait.
  local is_woken = (redis.call('HGET', claim, 'wakes') or '0') ~= ARGV[5]
  redis.call('DEL', claim)
  hold(job, is_woken and 0 or ARGV[3])
  return 1
end
hold(job, ARGV[3])
return 1
"""
)

#: Takes seconds and a count. Returns that many overdue jobs, and puts them off for that long.
SWEEP = (
    _PRELUDE
    + """
local jobs = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ARGV[2])
for _, job in ipairs(jobs) do redis.call('ZADD', KEYS[1], now + ARGV[1], job) end
return jobs
"""
)
