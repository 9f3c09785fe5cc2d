-- Runs the operation ARGV[1] with the arguments ARGV[2]. Gives its reply, and the tasks to send.

local args = cjson.decode(ARGV[2])

-- Only a backup and a migration name an earlier layout.
local layout = tonumber(call('HGET', META, 'layout'))
if layout and layout ~= (args.layout or LAYOUT_VERSION) then
  return redis.error_reply('LAYOUT ' .. layout)
end

local staged = args.blobs or {}

-- Redis does not undo a script's writes, so whatever can fail is checked first.
for _, token in pairs(staged) do
  if call('HLEN', BLOB_PREFIX .. token) ~= math.ceil(blob_size(token) / CHUNK_BYTES) + 1 then
    return redis.error_reply('STAGING expired')
  end
end

local reply = ops[ARGV[1]](args)

for _, token in pairs(staged) do
  if call('TTL', BLOB_PREFIX .. token) >= 0 then call('UNLINK', BLOB_PREFIX .. token) end
end
return cjson.encode({reply = reply, tasks = tasks_to_send})
