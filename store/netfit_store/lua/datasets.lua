-- Datasets. `users:{id}` holds the unfinished jobs that need one.

function ops.add_dataset(args)
  if not exists('dataset', args.id) then
    if not fits(args) then return nil end
    create('dataset', args.id, {entry = args.entry, details = args.details}, args.blobs)
  end
  return read('dataset', args.id)
end

function ops.label_dataset(args)
  local entry = field('dataset', args.id, 'entry')
  if entry and entry ~= args.entry then
    write('dataset', args.id, {entry = args.entry})
    charge('dataset', args.id, #args.entry - #entry)
  end
  return read('dataset', args.id)
end

function ops.get_dataset(args)
  return read('dataset', args.id)
end

function ops.list_datasets(args)
  return page(key('index', 'dataset'), args, function(id)
    local values = call('HMGET', key('dataset', id), 'entry', 'bytes', 'created_at')
    return {id = id, entry = values[1], bytes = values[2], created_at = values[3]}
  end)
end

function ops.delete_dataset(args)
  if not exists('dataset', args.id) then return nil end
  local job = call('SRANDMEMBER', key('users', args.id))
  if job then return {needed_by = job} end
  delete('dataset', args.id)
  return {}
end
