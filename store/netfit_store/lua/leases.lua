-- A worker's side of a job. `leases` holds the time at which each running job's lease expires.

local MAX_HISTORY = 1000000
local TRIAL_BYTES_PER_READ = 4 * CHUNK_BYTES

local function standing(id)
  local machine, sharing, rank = field('job', id, 'machine'), 0, 0
  for _, other in ipairs(call('ZRANGE', LEASES, 0, -1)) do
    if field('job', other, 'machine') == machine then
      sharing = sharing + 1
      if other < id then rank = rank + 1 end
    end
  end
  return {sharing = sharing, rank = rank, order = is_cancelled(id) and 'cancel' or nil}
end

local function append_history(id, lines)
  for first = 1, #lines, 1000 do
    call('RPUSH', key('history', id), unpack(lines, first, math.min(first + 999, #lines)))
  end
  charge('job', id, #table.concat(lines))
end

-- A resumed job reports again what followed its checkpoint, and so does a repeated call.
local function record_entries(id, entries)
  if #entries == 0 or owner_of(id) ~= id then return end
  local last, lines = tonumber(field('job', id, 'iteration') or -1), {}
  local first = call('LLEN', key('history', id)) < MAX_HISTORY and 1 or #entries
  for i = first, #entries do
    if entries[i][1] > last then
      last = entries[i][1]
      table.insert(lines, entries[i][2])
    end
  end
  append_history(id, lines)
  write('job', id, {iteration = last})
  announce_change(id)
end

-- Makes an operation that runs only for the holder of the lease.
local function fenced(action)
  return function(args)
    if not call('ZSCORE', LEASES, args.id) then return nil end
    if tonumber(field('job', args.id, 'fence')) ~= args.fence then return nil end
    record_entries(args.id, args.entries)
    return action(args.id, args) or true
  end
end

local function requeue(id)
  drop_lease(id)
  if is_job(id) and not field('job', id, 'is_search') then set_status(id, 'queued') end
  resume(id)
end

local function fail(id, reason)
  drop_lease(id)
  if not is_job(id) then return end_trial(id, 'lost', reason) end
  end_job(id, 'failed', {error = not is_cancelled(id) and reason or nil})
end

function ops.claim(args)
  local id = args.id
  if not receive_task(id, args.place) then return nil end
  if call('ZCARD', LEASES) == 0 then call('HSET', META, 'watched_at', now) end
  hold_lease(id, args.lease)
  local fence = call('HINCRBY', key('job', id), 'fence', 1)
  write('job', id, {machine = args.machine})

  local owner, number = owner_of(id), field('job', id, 'number')
  if call('HSETNX', key('job', owner), 'started_at', now) == 1 then
    observe('wait', now - field('job', owner, 'created_at'))
  end
  if field('job', owner, 'status') ~= 'running' then set_status(owner, 'running') end
  return {
    id = id,
    job = owner,
    fence = fence,
    wasted_turns = tonumber(field('job', id, 'wasted_turns') or 0),
    is_search = field('job', id, 'is_search') ~= nil,
    elapsed = clock_ms(owner) / 1000,
    slots = math.max(live_slots(), 1),
    standing = standing(id),
    request_id = field('job', owner, 'request_id'),
    trial = number and field('trials', owner, number .. ':trial'),
    checkpoint_blob = field('job', id, 'checkpoint_blob'),
  }
end

ops.check_in = fenced(function(id, args)
  if args.lease then hold_lease(id, args.lease) end
  local reply = standing(id)
  if not reply.order and args.can_pause and must_give_way(id) then reply.order = 'pause' end
  return reply
end)

ops.save_checkpoint = fenced(function(id, args)
  take_blobs('job', id, args.blobs)
  write('job', id, {deaths = 0})
end)

ops.release = fenced(function(id, args)
  write('job', id, {wasted_turns = args.wasted_turns})
  requeue(id)
end)

ops.restart = fenced(restart_job)

ops.fail = fenced(function(id, args)
  fail(id, args.error)
end)

ops.finish = fenced(function(id, args)
  drop_lease(id)
  -- The model is there already only if the job ended while a backup was being made.
  if not exists('model', args.model) then
    local name = not is_cancelled(id) and field('job', id, 'name') or nil
    add_model(args.model, {name = name, about = args.about}, args.blobs)
  end
  end_job(id, 'succeeded', {
    model = args.model,
    version = field('model', args.model, 'version'),
    result = args.result,
    leaderboard = args.leaderboard,
  })
end)

ops.issue_trials = fenced(function(id, args)
  -- The next claim sees the cancel, and chooses among the trials so far.
  if is_cancelled(id) then return requeue(id) end
  write('job', id, {leaderboard = args.leaderboard, unawaited = args.unawaited, deaths = 0})
  for _, trial in ipairs(args.trials) do
    local number = call('HINCRBY', key('job', id), 'issued', 1)
    note_trial(id, number .. ':trial', trial)
    add_trial(id, number)
  end
  requeue(id)
  announce_change(id)
end)

ops.finish_trial = fenced(function(id, args)
  drop_lease(id)
  end_trial(id, 'result', args.result)
end)

function ops.issued_trials(args)
  local trials, bytes, awaited = {}, 0, awaited_trials(args.id)
  for number = args.start + 1, tonumber(field('job', args.id, 'issued') or 0) do
    local function part(label) return field('trials', args.id, number .. ':' .. label) end
    local trial = {trial = part('trial')}
    if number <= awaited then trial.result, trial.lost = part('result'), part('lost') end
    table.insert(trials, trial)
    bytes = bytes + #trial.trial + #(trial.result or '')
    if bytes > TRIAL_BYTES_PER_READ then break end
  end
  return trials
end
