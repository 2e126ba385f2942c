-- hop.op: a user's op, with the checks on its calls that C makes for a built-in one.
local array = require "hop.array"
local compose = require "hop.user_op.compose"
local core = require "hop.core"
local dtypes = require "hop.dtypes"
local finally = require "hop.finally"
local hop = require "hop"
local op = require "hop.op"
local validate = require "hop.user_op.validate"
local values = require "hop.values"
local with_shorthand = require "hop.user_op.shorthand"
local write_out = require "hop.user_op.write_out"

local pack, refuse, unpack = values.pack, values.refuse, values.unpack

local user_op = {}

---While it is set, takes each call of an op that has no float64. hop.gradcheck sets it.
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

---Some inputs, such as indices, have a dtype of their own, so one tensor of a listed dtype will do.
local function need_dtype(record, arguments)
  local refused
  for i = 1, #record.inputs do
    if hop.is_tensor(arguments[i]) then
      if user_op.takes(record, arguments[i].dtype) then
        return
      end
      refused = refused or i
    end
  end
  if refused then
    local taken, dtype = table.concat(record.dtypes, " or "), arguments[refused].dtype
    refuse(record.name, "%s must be %s, got %s", record.inputs[refused], taken, dtype)
  end
end

local function check_inputs(record, arguments)
  local most, given = #record.inputs + 1, arguments.n
  while given > most and arguments[given] == nil do
    given = given - 1
  end
  if given > most then
    refuse(record.name, "takes at most %d argument%s, got %d", most, most == 1 and "" or "s", given)
  end
  for i, input in ipairs(record.inputs) do
    if arguments[i] == nil then
      refuse(record.name, "%s is missing", input)
    end
  end
  if record.dtypes then
    need_dtype(record, arguments)
  end
end

local function check_tensor_options(record, options)
  for name in pairs(record.tensor_options) do
    if options[name] then
      values.need_tensor(record.name, name, options[name])
    end
  end
end

local function checked_forward(record, forward)
  local last = #record.inputs + 1
  local defaults = op.with_defaults(record)
  local handles_out = defaults.out ~= nil
  defaults.out = false
  return function(...)
    local arguments = pack(...)
    check_inputs(record, arguments)
    local options = values.options(record.name, arguments[last], defaults)
    if record.tensor_options then
      check_tensor_options(record, options)
    end
    local out = not handles_out and options.out
    arguments[last], options.out = options, handles_out and options.out or nil
    if out then
      return write_out(record.name, out, forward(unpack(arguments, 1, last)))
    end
    return forward(unpack(arguments, 1, last))
  end
end

local function check_gradient(name, what, gradient, input)
  if gradient and (hop.is_tensor(input) or (type(input) == "table" and input.dtype)) then
    if dtypes.is_float(input.dtype) then
      values.need_like(name, "the backward's gradient for " .. what, gradient, input)
    end
  end
end

local function check_gradients(record, saved, gradients)
  local name = record.name
  for i = #record.inputs + 1, gradients.n do
    if gradients[i] then
      refuse(name, "the backward must give a gradient per input, %d, got %d", #record.inputs, i)
    end
  end
  for i, input in ipairs(record.inputs) do
    local gradient = gradients[i]
    if not (record.lists and record.lists[input]) then
      check_gradient(name, input, gradient, saved.inputs[i])
    elseif gradient and type(gradient) ~= "table" then
      refuse(
        name,
        "the backward's gradient for %s must be a list, got %s",
        input,
        values.describe(gradient)
      )
    elseif gradient then
      for j, item in ipairs(saved.inputs[i]) do
        check_gradient(name, ("%s[%d]"):format(input, j), gradient[j], item)
      end
    end
  end
end

local function checked_backward(record, backward)
  return function(dy, saved, o)
    local version = hop.is_tensor(dy) and core.storage_version(dy) -- other backwards may share it
    local gradients = pack(backward(dy, saved, op.with_defaults(record, o)))
    if version and not (values.is_live(dy) and core.storage_version(dy) == version) then
      refuse(record.name, "the backward must not change dy, or free it")
    end
    check_gradients(record, saved, gradients)
    return unpack(gradients, 1, gradients.n)
  end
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
    refuse("op", "takes at most 1 argument, got %s after the record", values.describe(surplus))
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
  record.forward = checked_forward(record, record.forward)
  record.backward = record.backward and checked_backward(record, record.backward)
  record.reference = record.reference and on_cpu(record.reference)
  record.reference_backward = record.reference_backward and on_cpu(record.reference_backward)

  local call = op.define(record)
  if record.compose and not (given.backward or record.kernels) then
    call = compose.inline_where_due(record, call, checked_forward(record, compose.steps(record)))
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
