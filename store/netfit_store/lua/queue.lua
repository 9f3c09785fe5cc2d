-- Who runs next. There are three lanes:
--   queue           jobs, oldest first and cancelled ones before all; a search, between its rounds
--   waiting:{id}    one search's trials, which run only while `queue` is empty
--   queue:searches  searches that have not been admitted

local QUEUE, UNADMITTED, ADMITTED = key('queue'), key('queue', 'searches'), key('searching')
local TURNS, LEASES, WORKERS = key('turns'), key('leases'), key('workers')

-- An idle slot takes a job sooner than this, so one that still waits has found none.
local IDLE_SLOT_MS = 25
local GIVE_WAY_MS = 1000
local FIRST_SLICE_MS = 250

local function live_workers()
  local names, slots = call('ZRANGEBYSCORE', WORKERS, now, '+inf'), 0
  for _, name in ipairs(names) do slots = slots + tonumber(name:match('^%d+')) end
  return #names, slots
end

local function live_slots()
  return select(2, live_workers())
end

local function owner_of(id)
  return field('job', id, 'parent') or id
end

local function is_cancelled(id)
  return field('job', owner_of(id), 'cancel_requested') ~= nil
end

local function enqueue(id)
  local search, cancelled = field('job', id, 'parent'), is_cancelled(id)
  if search and not cancelled then
    -- A trial that has started goes first, so that few checkpoints are held at a time.
    call(field('job', id, 'fence') and 'LPUSH' or 'RPUSH', key('waiting', search), id)
    call('ZADD', TURNS, 'NX', 0, search)
  else
    call('ZADD', QUEUE, cancelled and 0 or field('job', id, 'sequence'), id)
    write('job', id, {displaces_at = now + IDLE_SLOT_MS})
  end
end

-- A search's time budget runs from its start, so it starts only when it can have a slot's worth
-- of the workers. Two may always run, so that a long one does not shut out a short one.
local function admit_searches()
  local room = math.max(live_slots(), 2) - call('SCARD', ADMITTED)
  if room <= 0 then return end
  for _, id in ipairs(call('ZRANGE', UNADMITTED, 0, room - 1)) do
    call('ZREM', UNADMITTED, id)
    call('SADD', ADMITTED, id)
    enqueue(id)
  end
end

-- Of the searches with waiting trials, the one that holds the fewest slots or, of those, has
-- waited longest. Also gives the slots that each search holds.
local function neediest_search()
  local held, neediest = {}, nil
  for _, id in ipairs(call('ZRANGE', LEASES, 0, -1)) do
    local owner = owner_of(id)
    held[owner] = (held[owner] or 0) + 1
  end
  for _, search in ipairs(call('ZRANGE', TURNS, 0, -1)) do
    held[search] = held[search] or 0
    if not neediest or held[search] < held[neediest] then neediest = search end
  end
  return neediest, held
end

local function dequeue()
  local id = call('ZRANGE', QUEUE, 0, 0)[1]
  if id then
    call('ZREM', QUEUE, id)
    return id
  end
  local search = neediest_search()
  if not search then return nil end
  id = call('LPOP', key('waiting', search))
  if exists('waiting', search) then
    call('ZADD', TURNS, now, search)
  else
    call('ZREM', TURNS, search)
  end
  return id
end

-- Whether a running job or trial should pause. A trial gives way to any job; a job only to a
-- cancelled one, which needs its slot for a moment. Each waiting job displaces one at a time.
local function must_give_way(id)
  local search = field('job', id, 'parent')
  local last_place = search and '+inf' or 0
  for _, waiting in ipairs(call('ZRANGEBYSCORE', QUEUE, 0, last_place, 'LIMIT', 0, 64)) do
    if tonumber(field('job', waiting, 'displaces_at')) <= now then
      write('job', waiting, {displaces_at = now + GIVE_WAY_MS})
      return true
    end
  end
  if not search then return false end
  -- Searches take turns. A pause loses an unfinished iteration, so a trial's turns grow.
  local turn = FIRST_SLICE_MS * 2 ^ (field('job', id, 'fence') - 1)
  if now - field('job', id, 'claimed_at') < turn then return false end
  local neediest, held = neediest_search()
  return neediest ~= nil and held[neediest] < held[search]
end

local function queued_trials()
  local count = 0
  for _, search in ipairs(call('ZRANGE', TURNS, 0, -1)) do
    count = count + call('LLEN', key('waiting', search))
  end
  return count
end
