-- Records as a backup holds them. Indexes and tasks are left out, and rebuilt from the records.

local RECORDS_PER_READ, BYTES_PER_READ = 200, 4 * CHUNK_BYTES

-- The records of one kind whose sequence number is above `sequence`, oldest first.
local function records_after(kind, sequence)
  local records, bytes = {}, 0
  local index, above = key('index', kind), '(' .. sequence
  for i, id in ipairs(call('ZRANGEBYSCORE', index, above, '+inf', 'LIMIT', 0, RECORDS_PER_READ)) do
    records[i] = {fields = read(kind, id)}
    bytes = bytes + records[i].fields.bytes
    if bytes > BYTES_PER_READ then break end
  end
  return records
end

function ops.dump(args)
  local records = records_after(args.kind, args.after)
  if args.kind ~= 'job' then return records end
  for _, record in ipairs(records) do
    record.history = call('LRANGE', key('history', record.fields.id), 0, -1)
    record.trials = read_hash(key('trials', record.fields.id))
  end
  return records
end

-- A restore that was cut short may be run again, with the same backup.
function ops.begin_restore(args)
  if call('HGET', META, 'restoring') ~= args.backup then
    for _, kind in ipairs({'dataset', 'model', 'job'}) do
      if exists('index', kind) then return false end
    end
  end
  next_sequence()
  call('HINCRBY', META, 'sequence', args.sequence)
  call('HSET', META, 'restoring', args.backup)
  return true
end

function ops.end_restore()
  call('HDEL', META, 'restoring')
  announce_refs_changed()
end

local function restore_job(id, record, blobs)
  local job = record.fields
  if not job.ended_at then job.status = job.issued and 'running' or 'queued' end
  add_job(id, job, blobs)
  append_history(id, record.history)
  for label, text in pairs(record.trials) do note_trial(id, label, text) end
  if job.ended_at then return end
  for number = 1, tonumber(job.issued or 0) do
    if not (record.trials[number .. ':result'] or record.trials[number .. ':lost']) then
      add_trial(id, number)
    end
  end
  if not waits_for_trials(id) then send_task(id) end
end

local function restore_name(id, fields)
  if not exists('name', id) then create('name', id, {last_version = 0}) end
  local last = math.max(fields.last_version, field('name', id, 'last_version'))
  write('name', id, {last_version = last})
  for label, version in pairs(fields) do
    if label:sub(1, 1) == '@' and model_of(id, version) then
      write('name', id, {[label] = version})
    end
  end
end

function ops.restore(args)
  local kind, fields = args.kind, args.record.fields
  local id = fields.id
  fields.bytes = nil
  for name in pairs(args.blobs) do fields[name] = nil end
  if kind == 'name' then return restore_name(id, fields) end
  if exists(kind, id) then return end
  if kind == 'job' then
    restore_job(id, args.record, args.blobs)
    if args.restart then restart_job(id) end
  elseif kind == 'model' then
    add_model(id, fields, args.blobs)
  elseif kind == 'delivery' then
    add_delivery(id, fields)
  else
    create(kind, id, fields, args.blobs)
  end
end
