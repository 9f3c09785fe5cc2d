-- A migration gathers the new values of fields in `migration`, and leaves the records as they are.
-- Once it has seen every record, one atomic step writes those values and the new layout number.
-- So it may be killed at any time, and any number of processes may run it at once.

local MIGRATION = key('migration')

local function label_of(kind, sequence)
  return table.concat({LAYOUT_VERSION, kind, sequence}, ':')
end

local function switch_layout(args)
  for kind in pairs(args.reached) do
    for _, id in ipairs(call('ZRANGE', key('index', kind), 0, -1)) do
      local changes = call('HGET', MIGRATION, label_of(kind, field(kind, id, 'sequence')))
      for name, value in pairs(cjson.decode(changes)) do
        charge(kind, id, #value - call('HSTRLEN', key(kind, id), name))
        write(kind, id, {[name] = value})
      end
    end
  end
  for _, name in ipairs(args.dropped_keys) do call('UNLINK', key(name)) end
  for _, id in ipairs(call('ZRANGE', key('index', 'job'), 0, -1)) do
    for _, name in ipairs(args.dropped_keys) do call('UNLINK', key(name, id)) end
    if args.restart then restart_job(id) end
  end
  call('HSET', META, 'layout', LAYOUT_VERSION)
  call('UNLINK', MIGRATION)
end

-- Takes the changes to the records that it last gave, and gives the next, or nothing at the end.
function ops.migrate(args)
  for _, change in ipairs(args.changes) do
    call('HSET', MIGRATION, label_of(change.kind, change.sequence), cjson.encode(change.fields))
  end
  for kind, sequence in pairs(args.reached) do
    local records = records_after(kind, sequence)
    if #records > 0 then return {kind = kind, records = records} end
  end
  switch_layout(args)
end
