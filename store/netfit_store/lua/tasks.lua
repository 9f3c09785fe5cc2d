-- Celery queues the work. The store says which task to send, and remembers it until it is claimed.
-- `sent` holds the place of each: first its priority, then its queue, then the order of sending.

local SENT = key('sent')
local PLACES_PER_QUEUE, PLACES_PER_PRIORITY = 1e12, 2e12
-- An idle slot takes a task sooner than this, so one that still waits has found none.
local IDLE_SLOT_MS = 25
local GIVE_WAY_MS = 1000
local SENDING_MS = 500

local tasks_to_send = {}

-- A job that has run for twice its expected time is judged by its clock.
local function priority_of(id)
  if is_cancelled(id) then return 0 end
  local job = owner_of(id)
  local seconds = math.max(field('job', job, 'expected_seconds'), clock_ms(job) / 2000)
  for priority, most in ipairs(PRIORITY_SECONDS) do
    if seconds <= most then return priority end
  end
  return #PRIORITY_SECONDS + 1
end

local function send_task(id)
  local priority, is_new = priority_of(id), not field('job', owner_of(id), 'started_at')
  local place = priority * PLACES_PER_PRIORITY + (is_new and PLACES_PER_QUEUE or 0)
    + call('HINCRBY', META, 'tasks_sent', 1)
  call('ZADD', SENT, place, id)
  write('job', id, {sent_at = now, displaces_at = now + IDLE_SLOT_MS})
  local kind = owner_of(id) ~= id and 'trial' or field('job', id, 'is_search') and 'search' or 'fit'
  table.insert(
    tasks_to_send, {kind = kind, id = id, priority = priority, is_new = is_new, place = place})
end

-- False for a task that came twice, or whose search has proved longer while it waited.
local function receive_task(id, place)
  if call('ZREM', SENT, id) == 0 then return false end
  call('HSET', META, 'received_place', place, 'received_at', now)
  if priority_of(id) * PLACES_PER_PRIORITY < place then return true end
  send_task(id)
  return false
end

-- A task is lost if Celery holds none, or has delivered one from a later place.
local function resend_lost_tasks(queues_are_empty)
  local place, at = unpack(call('HMGET', META, 'received_place', 'received_at'))
  if queues_are_empty then place, at = '+inf', now end
  for _, id in ipairs(call('ZRANGEBYSCORE', SENT, 0, place or 0, 'LIMIT', 0, 1000)) do
    if field('job', id, 'sent_at') + SENDING_MS < tonumber(at) then send_task(id) end
  end
end

-- Whether more urgent work waits. Each waiting task displaces one running task at a time.
local function must_give_way(id)
  local ahead = priority_of(id) * PLACES_PER_PRIORITY
  for _, waiting in ipairs(call('ZRANGEBYSCORE', SENT, 0, ahead, 'LIMIT', 0, 64)) do
    if tonumber(field('job', waiting, 'displaces_at')) <= now then
      write('job', waiting, {displaces_at = now + GIVE_WAY_MS})
      return true
    end
  end
  return false
end
