-- Webhooks. A delivery has its job's id, and `outbox` holds the time at which each is due.

local OUTBOX = key('outbox')

local function add_delivery(id, fields)
  create('delivery', id, fields)
  call('ZADD', OUTBOX, now, id)
end

function ops.take_deliveries(args)
  local due = {}
  for i, id in ipairs(call('ZRANGEBYSCORE', OUTBOX, 0, now, 'LIMIT', 0, args.limit)) do
    call('ZADD', OUTBOX, after(args.hold), id)
    call('HINCRBY', key('delivery', id), 'attempts', 1)
    due[i] = read('delivery', id)
  end
  return due
end

function ops.delay_delivery(args)
  call('ZADD', OUTBOX, 'XX', after(args.delay), args.id)
end

function ops.settle_delivery(args)
  if call('ZREM', OUTBOX, args.id) == 0 then return end
  destroy('delivery', args.id)
  if exists('job', args.id) then write('job', args.id, {webhook_status = args.status}) end
end
