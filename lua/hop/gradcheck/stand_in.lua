-- Lets an op that has no float64 take part in a float64 computation.
local finally = require "hop.finally"
local hop = require "hop"
local is_float = require("hop.dtypes").is_float
local op = require "hop.op"
local user_op = require "hop.user_op"
local values = require "hop.values"

local pack, unpack = values.pack, values.unpack

local stand_in = {}

---Applies `convert` to each tensor among the first `count` values, or in a list among them.
local function map(list, count, convert)
  local mapped = pack(unpack(list, 1, list.n))
  for i = 1, count do
    if hop.is_tensor(list[i]) then
      mapped[i] = convert(list[i], i)
    elseif type(list[i]) == "table" and hop.is_tensor(list[i][1]) then
      mapped[i] = map(list[i], #list[i], convert)
      mapped[i].n = nil
    end
  end
  return mapped
end

---As `map`, for the inputs of a call and the tensors among its options.
---@param record hop.Record
local function map_arguments(record, arguments, convert)
  local last = #record.inputs + 1
  local mapped = map(arguments, last - 1, convert)
  for name in pairs(type(mapped[last]) == "table" and record.tensor_options or {}) do
    local option = mapped[last][name]
    mapped[last] = values.merged(mapped[last], { [name] = option and convert(option) })
  end
  return mapped
end

local function floats_to(dtype)
  return function(t)
    return values.is_float(t) and t:to(dtype) or t
  end
end

---Calls `f`, with `substitute` in place of each such op that is given float64.
local function with(substitute, f, ...)
  local outer = user_op.without_float64
  local function restore()
    user_op.without_float64 = outer
  end
  function user_op.without_float64(record, call, ...)
    local arguments, device = pack(...), nil
    map(arguments, #record.inputs, function(t)
      device = device or (t.dtype == "float64" and t.device)
    end)
    local results = device and substitute(record, call, arguments, device) or pack(call(...))
    return unpack(results, 1, results.n)
  end
  return finally(restore, f, ...)
end

---Calls `f`, in which such an op runs in the widest float that it has, between casts.
---@param used table<hop.Dtype, true> gains those dtypes
---@param f function
function stand_in.narrowed(used, f, ...)
  return with(function(record, call, arguments)
    for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
      if user_op.takes(record, dtype) then
        used[dtype] = true
        local narrow = map_arguments(record, arguments, floats_to(dtype))
        local results = pack(call(unpack(narrow, 1, narrow.n)))
        return map(results, results.n, floats_to "float64")
      end
    end
  end, f, ...)
end

local function run_reference(record, _, arguments, device)
  if not record.reference then
    values.refuse("gradcheck", "%s has neither float64 nor a reference", record.name)
  end
  local last = #record.inputs + 1
  local function forward(...)
    local on_cpu = map_arguments(record, pack(...), function(t)
      return floats_to "float64"(t:to "cpu")
    end)
    on_cpu[last] = op.with_defaults(record, on_cpu[last])
    local dtypes = record.result_dtypes
        and { record.result_dtypes("float64", on_cpu, on_cpu[last]) }
      or {}
    local results = pack(record.reference(unpack(on_cpu, 1, last)))
    return unpack(map(results, results.n, function(t, i)
      return t:to(dtypes[i] and not is_float(dtypes[i]) and dtypes[i] or t.dtype):to(device)
    end))
  end
  -- Still an op with the record's backward: a check of second order differentiates it.
  return pack(op.hook(record, forward)(unpack(arguments, 1, arguments.n)))
end

---Calls `f`, in which such an op gives way to its reference.
---@param f function
function stand_in.on_references(f, ...)
  return with(run_reference, f, ...)
end

return stand_in
