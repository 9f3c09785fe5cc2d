-- What every kind of record shares. A record is a hash, listed in its kind's index by a sequence
-- number. Fields that end in `_blob` name blobs that it owns. Times are Redis's, in milliseconds.

local call = redis.call
local ops = {}

local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function after(seconds)
  return now + math.floor(seconds * 1000)
end

local function key(...)
  return PREFIX .. table.concat({...}, ':')
end

local META = key('meta')

local function exists(kind, id)
  return call('EXISTS', key(kind, id)) == 1
end

local function read_hash(hash)
  local flat, fields = call('HGETALL', hash), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function read(kind, id)
  local fields = read_hash(key(kind, id))
  return next(fields) and fields or nil
end

local function field(kind, id, name)
  return call('HGET', key(kind, id), name) or nil
end

local function write(kind, id, fields)
  for name, value in pairs(fields) do call('HSET', key(kind, id), name, value) end
end

local function next_sequence()
  call('HSETNX', META, 'layout', LAYOUT_VERSION)
  return call('HINCRBY', META, 'sequence', 1)
end

local function stored_bytes()
  return tonumber(call('HGET', META, 'stored_bytes') or 0)
end

local function charge(kind, id, bytes)
  if bytes == 0 then return end
  call('HINCRBY', key(kind, id), 'bytes', bytes)
  call('HINCRBY', META, 'stored_bytes', bytes)
end

local function blob_size(token)
  return tonumber(call('HGET', BLOB_PREFIX .. token, 'size') or 0)
end

local function fits(args)
  local bytes = stored_bytes()
  for _, token in pairs(args.blobs) do bytes = bytes + blob_size(token) end
  return bytes <= args.quota
end

local function drop_blob(kind, id, name)
  local token = field(kind, id, name)
  if not token then return end
  local size = blob_size(token)
  call('UNLINK', BLOB_PREFIX .. token)
  call('HDEL', key(kind, id), name)
  charge(kind, id, -size)
end

local function take_blobs(kind, id, blobs)
  for name, token in pairs(blobs) do
    drop_blob(kind, id, name)
    call('PERSIST', BLOB_PREFIX .. token)
    write(kind, id, {[name] = token})
    charge(kind, id, blob_size(token))
  end
end

local function drop_blobs(kind, id)
  for _, name in ipairs(call('HKEYS', key(kind, id))) do
    if name:sub(-5) == '_blob' then drop_blob(kind, id, name) end
  end
end

-- Writes a record and charges it to the quota. A restored one brings its own sequence and time.
local function create(kind, id, fields, blobs)
  fields.id = id
  fields.sequence = fields.sequence or next_sequence()
  fields.created_at = fields.created_at or now
  local bytes = 0
  for name, value in pairs(fields) do bytes = bytes + #name + #tostring(value) end
  write(kind, id, fields)
  charge(kind, id, bytes)
  take_blobs(kind, id, blobs or {})
  if not fields.parent then call('ZADD', key('index', kind), fields.sequence, id) end
end

local function destroy(kind, id)
  -- A script may go on at `maxmemory` only if its first write frees memory.
  call('ZREM', key('index', kind), id)
  drop_blobs(kind, id)
  charge(kind, id, -tonumber(field(kind, id, 'bytes')))
  call('UNLINK', key(kind, id))
end

-- Redis's file keeps what users delete, until it is rewritten.
local function delete(kind, id)
  local bytes = field(kind, id, 'bytes')
  destroy(kind, id)
  call('HINCRBY', META, 'deleted_bytes', bytes)
end

-- One page of a sorted set, highest score first. The cursor is the last score shown.
local function page(index, args, show)
  local below = args.cursor and '(' .. args.cursor or '+inf'
  local flat = call(
    'ZREVRANGEBYSCORE', index, below, '-inf', 'WITHSCORES', 'LIMIT', 0, args.limit + 1)
  local items = {}
  for i = 1, math.min(#flat / 2, args.limit) do items[i] = show(flat[2 * i - 1]) end
  return {items = items, next = #flat / 2 > args.limit and flat[2 * args.limit] or nil}
end
