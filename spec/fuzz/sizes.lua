-- Calls every op and its backward in a sandbox, with the lengths, counts and indices of a valid
-- call changed, mostly to huge ones. Each must end by about the deadline, and with no accident.
-- sandboxed.c runs it. It prints the calls at fault, and fails if there are any.
--
--   sizes.lua COUNT [SEED [NAME...]]    that many calls of each op, or of these ops or families
--
-- After a crash or a hang, the file last-call starts with the call.
local op_calls = require "spec.support.op_calls"
local oracle = require "spec.fuzz.oracle"
local samples = require "hop.check.samples"
local values = require "hop.values"

local count, seed = assert(tonumber((...))), tonumber(select(2, ...) or 0)
local sandboxed, random = rawget(_G, "sandboxed"), math.random

local DEADLINE_MS, UNHURRIED_MS = 10, 60000
-- Of CPU time, so that a busy machine does not count. What misses the deadline mostly takes hours.
local MOST_SECONDS = tonumber(os.getenv "HOP_LATE_SECONDS") or os.getenv "ASAN_OPTIONS" and 10 or 3

local SMALL = { 0, 1, 2, 3, 5, 8, 17, 33, 64, 100, 257, 1000 }
local LONG = { 4099, 1 << 16, 1 << 20, (1 << 22) + 1, 1 << 24, 1 << 28 }
local VAST = { (1 << 31) - 1, 1 << 31, (1 << 32) + 1, 1 << 40, 1 << 50, 1 << 58 }
local ODD = { -1, -2, -(1 << 20), -(1 << 40), 1 << 62, math.maxinteger, math.mininteger }
local FLOATS = { 0 / 0, math.huge, -math.huge, 1e30, -1e30, 1e9, 1e4, 1e-30, 0 }
local DTYPES = { "float16", "bfloat16", "float64", "int8", "int32", "int64", "bool" }

local function pick(list)
  return list[random(#list)]
end

local function copy(value)
  local copied = type(value) == "table" and {}
  for key, item in pairs(copied and value or {}) do
    copied[key] = copy(item)
  end
  return copied or value
end

---Lists the tensors within a value, and the places of its numbers, lengths included.
local function survey(holder, found)
  found.tensors[#found.tensors + 1] = holder.values and holder or nil
  for _, key in ipairs(values.sorted_keys(holder)) do
    if type(holder[key]) == "number" then
      found.places[#found.places + 1] = { holder = holder, key = key }
    elseif type(holder[key]) == "table" and key ~= "values" then
      survey(holder[key], found)
    end
  end
  return found
end

---Numbers that are equal or close often have to stay so, as the lengths of an image and its result.
local function change_number(found)
  local chosen = pick(found.places)
  chosen = tostring(chosen.key):find "^ax" and pick(found.places) or chosen -- few axes are right
  local old = chosen.holder[chosen.key]
  local new = math.type(old) == "float" and pick(FLOATS)
    or pick(pick({ SMALL, SMALL, SMALL, LONG, LONG, LONG, VAST, VAST, ODD }))
  local reach = pick({ -1, 0, 0, 0, 2 })
  for _, place in ipairs(found.places) do
    local own = place.holder[place.key]
    local is_kin = math.abs(own - old) <= reach and not tostring(place.key):find "^ax"
    if place == chosen or is_kin and random(16) > 1 then
      place.holder[place.key] = place == chosen and new or new + (own - old)
    end
  end
end

local function change_tensors(found)
  local chosen, dtype, way = pick(found.tensors), pick(DTYPES), random(4)
  if way == 1 then
    local list = chosen.dtype:find "float" and FLOATS or pick({ LONG, VAST, ODD })
    chosen.values[random(math.max(#chosen.values, 1))] = pick(list)
  elseif way == 2 then
    chosen.is_turned = true
  else
    for _, tensor in ipairs(found.tensors) do
      tensor.dtype = tensor.dtype == "float32" and dtype or tensor.dtype
    end
  end
end

local function changed(arguments, defaults)
  arguments = copy(arguments)
  local name = random(4) == 1 and next(defaults) and pick(values.sorted_keys(defaults))
  if name then
    local default = defaults[name]
    arguments[#arguments][name] = default or pick({ true, true, 2 })
  end
  local found = survey(arguments, { tensors = {}, places = {} })
  if found.tensors[1] and random(3) == 1 then
    change_tensors(found)
  end
  for _ = 1, found.places[1] and pick({ 1, 1, 1, 2 }) or 0 do
    change_number(found)
  end
  return arguments
end

local last_call = assert(io.open("last-call", "w"))
local calls, refused, stopped, faults = 0, 0, 0, 0

local function unhurried(code)
  return sandboxed(code, UNHURRIED_MS, math.maxinteger)
end

local function note_fault(fault, call)
  faults = faults + 1
  print(("%s: %s"):format(fault:match "[^\n]*", call))
end

---@return string? message
local function take_step(step, call, milliseconds, elements)
  assert(last_call:seek "set" and last_call:write(step, " ", call, "\n") and last_call:flush())
  local began = os.clock()
  local message = sandboxed(("steps.%s()"):format(step), milliseconds, elements)
  local seconds = os.clock() - began
  if milliseconds == DEADLINE_MS and seconds > MOST_SECONDS then
    note_fault(("%s takes %.1f s"):format(step, seconds), call)
  elseif message and oracle.is_accident(message:match "[^\n]*") then
    note_fault(message, call)
  end
  return message
end

---@return string? message of the forward's error
local function try(name, arguments, milliseconds, elements)
  local most = pick({ 1000, 1000, 1 << 16, 1 << 20 })
  local call = ("steps.prepare(%q, %s, %d)"):format(name, samples.spell(arguments), most)
  local message = unhurried(call) or take_step("call", call, milliseconds, elements)
  if not message and not take_step("record", call, milliseconds, elements) then
    take_step("pull_back", call, milliseconds, elements)
  end
  local leak = unhurried "steps.finish()"
  assert(not leak, leak and leak .. ", after " .. call)
  return message
end

---A call that gets past the checks of its arguments is built upon.
local function search(name)
  local right, bases = op_calls.of(name), {}
  for i, call in ipairs(right) do
    bases[i] = call.arguments
  end
  local message = try(name, bases[1], UNHURRIED_MS, math.maxinteger)
  assert(not message, message)
  if not (try(name, bases[1], UNHURRIED_MS, 1) or ""):find "may visit at most 1 " then
    note_fault("it ignores the limit on elements", name)
  end
  for _ = 1, count do
    local arguments = changed(pick(bases), right[1].defaults)
    message = try(name, arguments, DEADLINE_MS, math.maxinteger)
    local is_stopped = message and message:find "past its limit"
    bases[#bases + 1] = (not message or is_stopped) and arguments or nil
    calls, refused = calls + 1, refused + (message and not is_stopped and 1 or 0)
    stopped = stopped + (is_stopped and 1 or 0)
  end
end

local inside <close> = assert(io.open "spec/fuzz/sizes_inside.lua")
assert(not unhurried(inside:read "a"))
io.stdout:setvbuf "line"
local chosen = { select(3, ...) }
for _, word in ipairs(chosen[1] and chosen or values.sorted_keys(op_calls.names)) do
  for position, name in ipairs(op_calls.names[word] or { word }) do
    math.randomseed(seed, position)
    search(name)
  end
end
print(("%d calls, %d refused, %d stopped, %d faults"):format(calls, refused, stopped, faults))
assert(faults == 0, "there are faults")
