-- Live workers, the reaper, and figures for monitoring.

local MAX_DEATHS = 3
local DEATH_MESSAGE = 'The worker died ' .. MAX_DEATHS .. ' times in a row while it ran this job, '
  .. 'perhaps for lack of memory. Use a smaller network or `lbfgs`, or give workers more memory.'
local EXPIRIES_PER_TURN = 500

function ops.announce_worker(args)
  call('ZADD', WORKERS, after(args.lease), args.slots .. ':' .. args.worker)
end

function ops.withdraw_worker(args)
  call('ZREM', WORKERS, args.slots .. ':' .. args.worker)
end

-- No worker could renew its lease while Redis was down. A gap between the reapers' turns shows
-- such an outage, and every holder then gets time to come back.
local function excuse_outage(lease)
  if call('ZCARD', LEASES) == 0 then return end
  local grace = after(lease / 2)
  if now - (call('HGET', META, 'watched_at') or 0) > lease * 1000 / 3 then
    for _, id in ipairs(call('ZRANGEBYSCORE', LEASES, 0, grace)) do
      call('ZADD', LEASES, grace, id)
    end
  end
  call('HSET', META, 'watched_at', now)
end

function ops.reap(args)
  call('ZREMRANGEBYSCORE', WORKERS, 0, now)
  local old = call('ZRANGEBYSCORE', ENDED, 0, after(-args.retention), 'LIMIT', 0, EXPIRIES_PER_TURN)
  for _, id in ipairs(old) do delete_job(id) end

  excuse_outage(args.lease)
  local requeued, failed = {}, {}
  for _, id in ipairs(call('ZRANGEBYSCORE', LEASES, 0, now)) do
    call('HINCRBY', TOTALS, 'deaths', 1)
    call('HINCRBY', key('job', owner_of(id)), 'interruptions', 1)
    if call('HINCRBY', key('job', id), 'deaths', 1) < MAX_DEATHS then
      requeue(id)
      table.insert(requeued, id)
    else
      fail(id, DEATH_MESSAGE)
      table.insert(failed, id)
    end
  end
  resend_lost_tasks(args.queues_are_empty)
  return {requeued = requeued, failed = failed}
end

local function queued_trials()
  local count = call('ZCARD', SENT) - call('ZCARD', key('status', 'queued'))
  for _, search in ipairs(call('ZRANGE', key('status', 'running'), 0, -1)) do
    if call('ZSCORE', SENT, search) then count = count - 1 end
  end
  return count
end

function ops.usage()
  local info = call('INFO', 'memory') .. call('INFO', 'persistence')
  local usage = {stored = stored_bytes()}
  usage.deleted = tonumber(call('HGET', META, 'deleted_bytes') or 0)
  for _, name in ipairs({'used_memory', 'maxmemory', 'total_system_memory', 'aof_enabled'}) do
    usage[name] = tonumber(info:match('\n' .. name .. ':(%d+)') or 0)
  end
  return usage
end

function ops.forget_deleted(args)
  local left = (call('HGET', META, 'deleted_bytes') or 0) - args.bytes
  call('HDEL', META, 'deleted_bytes')  -- first, so that this works at `maxmemory`
  if left > 0 then call('HSET', META, 'deleted_bytes', left) end
end

function ops.figures()
  local workers, slots = live_workers()
  return {
    queued_jobs = call('ZCARD', key('status', 'queued')),
    running_jobs = call('ZCARD', key('status', 'running')),
    queued_trials = queued_trials(),
    workers = workers,
    slots = slots,
    busy_slots = call('ZCARD', LEASES),
    datasets = call('ZCARD', key('index', 'dataset')),
    models = call('ZCARD', key('index', 'model')),
    pending_webhooks = call('ZCARD', OUTBOX),
    usage = ops.usage(),
    totals = read_hash(TOTALS),
  }
end

function ops.add_to_counters(args)
  for name, amount in pairs(args.amounts) do call('HINCRBYFLOAT', key('counters'), name, amount) end
end

function ops.read_counters()
  return read_hash(key('counters'))
end
