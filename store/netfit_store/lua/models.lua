-- Models and names. A name's record holds its last version and its aliases, as `@alias` fields.
-- It outlives its models, so that a version number is never given twice.

local function announce_refs_changed()
  call('HSET', META, 'generation', next_sequence())
end

local function model_of(name, version)
  return version and call('ZRANGEBYSCORE', key('versions', name), version, version)[1]
end

local function aliases_of(name)
  local versions = {}
  for label, version in pairs(read('name', name) or {}) do
    if label:sub(1, 1) == '@' then versions[label:sub(2)] = version end
  end
  return versions
end

local function show_model(id)
  local model = read('model', id)
  if not model then return nil end
  model.aliases = {}
  for alias, version in pairs(model.name and aliases_of(model.name) or {}) do
    if version == model.version then table.insert(model.aliases, alias) end
  end
  return model
end

local function add_model(id, fields, blobs)
  local name = fields.name
  if name then
    if not exists('name', name) then create('name', name, {last_version = 0}) end
    local last = tonumber(field('name', name, 'last_version'))
    fields.version = fields.version or last + 1
    write('name', name, {last_version = math.max(last, fields.version)})
    call('ZADD', key('versions', name), fields.version, id)
    announce_refs_changed()
  end
  create('model', id, fields, blobs)
end

function ops.import_model(args)
  if not fits(args) then return nil end
  add_model(args.id, {name = args.name, about = args.about}, args.blobs)
  return show_model(args.id)
end

function ops.get_model(args)
  local name, id = args.name, nil
  if args.version then
    id = model_of(name, args.version)
  elseif args.alias then
    id = model_of(name, field('name', name, '@' .. args.alias))
  elseif exists('model', name) then
    id = name
  else
    id = model_of(name, field('name', name, '@production'))
      or call('ZREVRANGE', key('versions', name), 0, 0)[1]
  end
  return id and show_model(id)
end

function ops.list_models(args)
  return page(args.name and key('versions', args.name) or key('index', 'model'), args, show_model)
end

function ops.delete_model(args)
  local model = show_model(args.id)
  if model and #model.aliases == 0 then
    delete('model', args.id)
    if model.name then call('ZREM', key('versions', model.name), args.id) end
    announce_refs_changed()
  end
  return model
end

function ops.generation()
  return call('HGET', META, 'generation') or 0
end

function ops.set_alias(args)
  local model = model_of(args.name, args.version)
  if not model then return nil end
  local current = field('name', args.name, '@' .. args.alias)
  if args.expected and args.expected ~= (current or '0') then
    return {current = current or false}
  end
  write('name', args.name, {['@' .. args.alias] = args.version})
  announce_refs_changed()
  return {model = model}
end

function ops.list_aliases(args)
  if not exists('versions', args.name) then return nil end
  local found = {}
  for alias, version in pairs(aliases_of(args.name)) do
    table.insert(found, {alias = alias, version = version, model = model_of(args.name, version)})
  end
  return found
end

function ops.delete_alias(args)
  local current = field('name', args.name, '@' .. args.alias)
  if not current then return nil end
  if args.expected and args.expected ~= current then return {current = current} end
  call('HDEL', key('name', args.name), '@' .. args.alias)
  announce_refs_changed()
  return {}
end
