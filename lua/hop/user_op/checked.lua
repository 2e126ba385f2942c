-- The checks on each call of a user's op. For a built-in op, C makes them from its signature.
local array = require "hop.array"
local core = require "hop.core"
local dtypes = require "hop.dtypes"
local hop = require "hop"
local op = require "hop.op"
local values = require "hop.values"
local write_out = require "hop.user_op.write_out"

local pack, refuse, unpack = values.pack, values.refuse, values.unpack

local checked = {}

---Some inputs, such as indices, have a dtype of their own, so one tensor of a listed dtype will do.
local function need_dtype(record, arguments)
  local refused
  for i = 1, #record.inputs do
    if hop.is_tensor(arguments[i]) then
      if array.contains(record.dtypes, arguments[i].dtype) then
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

---A forward that checks its arguments, fills in the options' defaults and writes to `out`.
---@param record hop.Record
---@param forward function
---@return function
function checked.forward(record, forward)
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

---A backward that must leave dy alone, and give gradients that fit the inputs.
---@param record hop.Record
---@param backward function
---@return function
function checked.backward(record, backward)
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

return checked
