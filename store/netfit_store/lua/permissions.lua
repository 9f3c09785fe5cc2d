-- Redis does not undo a script's writes, so none starts unless it may run every command that netfit
-- and Celery use. Before Redis 7, a script cannot ask.

local COMMANDS_BY_ARGUMENT_COUNT = {
  [0] = 'EXEC INFO MULTI PING TIME',
  'DEL EXISTS HGETALL HKEYS HLEN LLEN PERSIST SMEMBERS SRANDMEMBER SUBSCRIBE TTL UNLINK ZCARD',
  'BRPOP EXPIRE HDEL HGET HMGET HSTRLEN LINDEX LPUSH PUBLISH RPUSH SADD SREM ZREM ZSCORE',
  'HINCRBY HINCRBYFLOAT HSET HSETNX LRANGE ZADD ZRANGE ZRANGEBYSCORE ZREMRANGEBYSCORE ZREVRANGE '
    .. 'ZREVRANGEBYSCORE',
}

local function missing_permissions()
  local may, missing, any = redis.acl_check_cmd, {}, PREFIX .. 'any'
  if not may then return missing end
  if not (may('HSET', any, 0, 0) or may('HLEN', any)) then return {'~' .. PREFIX .. '*'} end
  for count = 0, 3 do
    for command in COMMANDS_BY_ARGUMENT_COUNT[count]:gmatch('%u+') do
      if not may(command, unpack({any, 0, 0}, 1, count)) then
        table.insert(missing, '+' .. command:lower())
        if command == 'PUBLISH' then table.insert(missing, '&' .. PREFIX .. '*') end
      end
    end
  end
  return missing
end

local missing = missing_permissions()
if #missing > 0 then return redis.error_reply('LACKS ' .. table.concat(missing, ' ')) end
