-- The life of a job. A trial is a job with a `parent`, which no list or request shows.
-- `trials:{search}` holds each trial's `{n}:trial` and then its `{n}:result` or `{n}:lost`.
-- A search goes on once all that it `issued` have ended, but for the last `unawaited`.

local TOTALS, ENDED, WORKERS = key('totals'), key('ended'), key('workers')

local function live_workers()
  local names, slots = call('ZRANGEBYSCORE', WORKERS, now, '+inf'), 0
  for _, name in ipairs(names) do slots = slots + tonumber(name:match('^%d+')) end
  return #names, slots
end

local function live_slots()
  return select(2, live_workers())
end

local function is_job(id)
  return call('ZSCORE', key('index', 'job'), id) ~= false
end

local function announce_change(id)
  call('PUBLISH', CHANGES_CHANNEL, id)
end

local function set_status(id, status)
  call('ZREM', key('status', field('job', id, 'status')), id)
  call('ZADD', key('status', status), field('job', id, 'sequence'), id)
  write('job', id, {status = status})
  announce_change(id)
end

local function observe(histogram, ms)
  call('HINCRBY', TOTALS, histogram .. ':count', 1)
  call('HINCRBY', TOTALS, histogram .. ':ms', ms)
  for _, bound in ipairs(HISTOGRAM_BOUNDS) do
    if ms <= bound * 1000 then return call('HINCRBY', TOTALS, histogram .. ':' .. bound, 1) end
  end
end

local function why_waiting(job)
  if job.ended_at or holds_slot(job.id) then return nil end
  local slots = live_slots()
  if slots == 0 then return job.cancel_requested and 'no_worker_to_cancel' or 'no_worker' end
  if call('ZCARD', LEASES) >= slots then return 'busy' end
end

local function show_job(id)
  if not is_job(id) then return nil end
  local job = read('job', id)
  job.last_entry = call('LINDEX', key('history', id), -1) or nil
  job.elapsed = clock_ms(id) / 1000
  job.waiting = why_waiting(job)
  return job
end

local function datasets_of(id)
  return cjson.decode(field('job', id, 'datasets'))
end

local function add_job(id, fields, blobs)
  create('job', id, fields, blobs)
  call('ZADD', key('status', fields.status), fields.sequence, id)
  if fields.idempotency_key then call('HSET', key('idempotency'), fields.idempotency_key, id) end
  if fields.ended_at then return call('ZADD', ENDED, fields.ended_at, id) end
  for _, dataset in ipairs(datasets_of(id)) do call('SADD', key('users', dataset), id) end
end

local function note_trial(search, label, text)
  call('HSET', key('trials', search), label, text)
  charge('job', search, #text)
end

local function add_trial(search, number)
  local id = search .. '.' .. number
  create('job', id, {parent = search, number = number})
  call('SADD', key('pending', search), id)
  send_task(id)
end

local function awaited_trials(search)
  local issued, unawaited = unpack(call('HMGET', key('job', search), 'issued', 'unawaited'))
  return (issued or 0) - (not is_cancelled(search) and unawaited or 0)
end

local function waits_for_trials(id)
  local awaited = awaited_trials(id)
  for _, trial in ipairs(call('SMEMBERS', key('pending', id))) do
    if tonumber(field('job', trial, 'number')) <= awaited then return true end
  end
  return false
end

local resume

local function end_trial(id, outcome, text)
  local search = owner_of(id)
  note_trial(search, field('job', id, 'number') .. ':' .. outcome, text)
  call('HINCRBY', key('job', search), 'trials', 1)
  destroy('job', id)
  call('SREM', key('pending', search), id)
  if not (call('ZSCORE', SENT, search) or call('ZSCORE', LEASES, search)) then resume(search) end
  announce_change(search)
end

local function unschedule(id)
  call('ZREM', SENT, id)
  call('ZREM', LEASES, id)
end

local function drop_trials(search)
  for _, trial in ipairs(call('SMEMBERS', key('pending', search))) do
    unschedule(trial)
    destroy('job', trial)
  end
  for _, label in ipairs(call('HKEYS', key('trials', search))) do
    charge('job', search, -call('HSTRLEN', key('trials', search), label))
  end
  call('UNLINK', key('trials', search), key('pending', search))
end

local function end_job(id, status, fields)
  if is_cancelled(id) then status = 'cancelled' end
  for name, value in pairs(fields) do charge('job', id, #name + #tostring(value)) end
  fields.ended_at = now
  write('job', id, fields)
  set_status(id, status)
  call('ZADD', ENDED, now, id)

  drop_blobs('job', id)
  drop_trials(id)
  for _, dataset in ipairs(datasets_of(id)) do call('SREM', key('users', dataset), id) end

  call('HINCRBY', TOTALS, status, 1)
  local started_at, url = field('job', id, 'started_at'), field('job', id, 'webhook')
  if started_at then observe('run', now - started_at) end
  if url then
    write('job', id, {webhook_status = 'pending'})
    add_delivery(id, {url = url, job = cjson.encode(show_job(id))})
  end
end

local function may_hold_weights(id)
  for _, label in ipairs(call('HKEYS', key('trials', id))) do
    if label:find(':result') then return true end
  end
  return field('job', id, 'checkpoint_blob') ~= nil
end

-- Queues a job or trial again. A cancelled one needs a worker only to store its weights.
function resume(id)
  if waits_for_trials(id) then return end
  if not is_cancelled(id) or may_hold_weights(id) then return send_task(id) end
  if is_job(id) then return end_job(id, 'cancelled', {}) end
  end_trial(id, 'lost', '')
end

local function delete_job(id)
  local job = read('job', id)
  delete('job', id)
  call('UNLINK', key('history', id))
  call('ZREM', key('status', job.status), id)
  call('ZREM', ENDED, id)
  if job.idempotency_key then call('HDEL', key('idempotency'), job.idempotency_key) end
end

-- For a job whose checkpoint or trials cannot be used: it is as if it had just been submitted.
local function restart_job(id)
  if field('job', id, 'ended_at') then return end
  unschedule(id)
  if is_cancelled(id) then return end_job(id, 'cancelled', {}) end

  drop_trials(id)
  drop_blob('job', id, 'checkpoint_blob')
  charge('job', id, -#table.concat(call('LRANGE', key('history', id), 0, -1)))
  call('UNLINK', key('history', id))
  call('HDEL', key('job', id), 'iteration', 'issued', 'trials', 'leaderboard', 'clock_ms', 'deaths')
  set_status(id, 'queued')
  send_task(id)
end

function ops.replay(args)
  local id = args.idempotency_key and call('HGET', key('idempotency'), args.idempotency_key)
  return id and show_job(id) or nil
end

function ops.submit(args)
  local earlier = ops.replay(args)
  if earlier then return earlier end
  if call('ZCARD', key('status', 'queued')) >= args.max_queued then return {refused = 'queue'} end
  if not fits(args) then return {refused = 'quota'} end
  for _, dataset in ipairs(args.datasets) do
    if not exists('dataset', dataset) then return {refused = 'dataset', dataset = dataset} end
  end
  add_job(args.id, {
    status = 'queued',
    submission = args.submission,
    name = args.name,
    datasets = cjson.encode(args.datasets),
    webhook = args.webhook,
    request_id = args.request_id,
    is_search = args.is_search and 1 or nil,
    expected_seconds = args.expected_seconds,
    inline_sha256 = args.inline_sha256,
    idempotency_key = args.idempotency_key,
    fingerprint = args.fingerprint,
  }, args.blobs)
  send_task(args.id)
  return show_job(args.id)
end

function ops.get_job(args)
  return show_job(args.id)
end

function ops.job_update(args)
  local job, last = show_job(args.id), args.start + args.limit - 1
  return job and {job = job, entries = call('LRANGE', key('history', args.id), args.start, last)}
end

function ops.list_jobs(args)
  return page(args.status and key('status', args.status) or key('index', 'job'), args, show_job)
end

function ops.cancel(args)
  local id, job = args.id, show_job(args.id)
  if not job or job.ended_at or job.cancel_requested then return job end
  write('job', id, {cancel_requested = 1})
  announce_change(id)

  if call('ZREM', SENT, id) == 1 then resume(id) end
  for _, trial in ipairs(call('SMEMBERS', key('pending', id))) do
    if call('ZREM', SENT, trial) == 1 then resume(trial) end
  end
  return show_job(id)
end

function ops.delete_job(args)
  if not is_job(args.id) then return nil end
  if not field('job', args.id, 'ended_at') then return {deleted = false} end
  delete_job(args.id)
  return {deleted = true}
end
