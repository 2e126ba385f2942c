-- hop.op: validates a user's record, completes it, and registers the op.
local array = require "hop.array"
local checked = require "hop.user_op.checked"
local compose = require "hop.user_op.compose"
local finally = require "hop.finally"
local hop = require "hop"
local op = require "hop.op"
local validate = require "hop.user_op.validate"
local values = require "hop.values"
local with_shorthand = require "hop.user_op.shorthand"

local user_op = {}

---hop.gradcheck sets this, to intercept each call of an op that lacks float64.
---@type (fun(record: hop.Record, call: function, ...): ...)?
user_op.without_float64 = nil

---The names that the file being loaded has registered.
---@type string[]?
local loaded_names

---@param record hop.Record
---@param dtype string
---@return boolean
function user_op.takes(record, dtype)
  return not record.dtypes or array.contains(record.dtypes, dtype)
end

---A reference runs with the CPU as the default device, so that what it makes lies with its inputs.
local function on_cpu(reference)
  return function(...)
    local device = hop.device()
    local function restore()
      hop.set_device(device)
    end
    hop.set_device "cpu"
    return finally(restore, reference, ...)
  end
end

local function open_to_stand_in(record, call)
  return function(...)
    if user_op.without_float64 then
      return user_op.without_float64(record, call, ...)
    end
    return call(...)
  end
end

---@param given hop.Record
---@return function
function user_op.op(given, surplus)
  if surplus ~= nil then
    values.refuse(
      "op",
      "takes at most 1 argument, got %s after the record",
      values.describe(surplus)
    )
  end
  validate(given)
  local record = values.merged(given, { user = true })
  if record.compose then
    record.forward = compose.forward(record)
    record.backward = given.backward or compose.backward(record)
    record.needs = given.needs or not given.backward and record.inputs or nil
    record.reference = given.reference or record.compose
    record.is_own_reference = not given.reference
  end
  if record.kernels then
    record.forward, record.backward = require "hop.kernel.dispatch"(record)
  end
  record.forward = checked.forward(record, record.forward)
  record.backward = record.backward and checked.backward(record, record.backward)
  record.reference = record.reference and on_cpu(record.reference)
  record.reference_backward = record.reference_backward and on_cpu(record.reference_backward)

  local call = op.define(record)
  if record.compose and not (given.backward or record.kernels) then
    call = compose.inline_where_due(record, call, checked.forward(record, compose.steps(record)))
  end
  if not user_op.takes(record, "float64") then
    call = open_to_stand_in(record, call)
  end
  op.functions[record.name] = op.entry(with_shorthand(record, call))
  if loaded_names then
    loaded_names[#loaded_names + 1] = record.name
  end
  return op.functions[record.name]
end

---Runs a file in which `hop` is a global.
---@param path string
---@return string[] names of the ops that it registered, in order, each once
function user_op.load(path)
  local globals = setmetatable({ hop = hop }, { __index = _G, __newindex = _G })
  local chunk, problem = loadfile(path, "t", globals)
  if not chunk then
    error(problem, 0)
  end
  local outer, registered = loaded_names, {}
  local function restore()
    loaded_names = outer
  end
  loaded_names = registered
  finally(restore, chunk)
  local names, seen = {}, {}
  for _, name in ipairs(registered) do
    if not seen[name] then
      names[#names + 1], seen[name] = name, true
    end
  end
  return names
end

return user_op
