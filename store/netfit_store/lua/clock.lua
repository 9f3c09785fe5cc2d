-- A job's clock, which `max_seconds` is read against, runs only while the job or one of its trials
-- holds a slot. Each claim and renewal winds it for a while, so it also stops if the worker dies.

local LEASES = key('leases')
local WINDINGS_PER_LEASE = 3

local function owner_of(id)
  return field('job', id, 'parent') or id
end

local function is_cancelled(id)
  return field('job', owner_of(id), 'cancel_requested') ~= nil
end

local function holds_slot(job)
  for _, id in ipairs(call('ZRANGE', LEASES, 0, -1)) do
    if owner_of(id) == job then return true end
  end
  return false
end

local function clock_ms(job)
  local spent, from, till = unpack(
    call('HMGET', key('job', job), 'clock_ms', 'clock_from', 'clock_till'))
  return spent and spent + math.max(math.min(now, till) - from, 0) or 0
end

local function run_clock(job, seconds)
  write('job', job, {clock_ms = clock_ms(job), clock_from = now, clock_till = after(seconds)})
end

local function hold_lease(id, seconds)
  call('ZADD', LEASES, after(seconds), id)
  run_clock(owner_of(id), seconds / WINDINGS_PER_LEASE)
end

local function drop_lease(id)
  call('ZREM', LEASES, id)
  local job = owner_of(id)
  if not holds_slot(job) then run_clock(job, 0) end
end
